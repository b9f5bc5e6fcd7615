// expect: verified
// states: 10
chan c = [4] of { byte, byte }
init { c!!2, 1; c!!1, 5; c!!2, 0; c!!3, 0; c?1, 5; c?2, 0; c?2, 1; c?3, 0 }
