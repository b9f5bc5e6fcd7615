// expect: verified
// states: 146
chan c = [0] of { byte }
active [4] proctype Peer() { byte other; if :: c!_pid :: c?other -> assert(other != _pid) fi }
