// expect: verified
// states: 5
chan c = [1] of { byte, byte }
init { byte i, a[3]; c!2, 9; c?i, a[i]; assert(a[2] == 9) }
