// expect: verified
// states: 8
// One step passes through all three processes, and back to the first.
chan links[3] = [0] of { byte }
active proctype First() { byte v; links[0]!1; links[2]?v; assert(v == 3) }
active [2] proctype Relay() { byte v; atomic { links[_pid - 1]?v; links[_pid]!v + 1 } }
