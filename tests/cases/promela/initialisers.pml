// expect: verified
// states: 7
byte base = 2
byte doubled = base * 2, table[3] = { 4, 5, 6 }
active [2] proctype Worker() { byte mine = table[_pid]; byte more = mine + doubled; assert(more == 8 + _pid) }
