// expect: verified
// states: 9
byte x
active [2] proctype Worker() { atomic { x++; assert(_last == _pid) } }
