// expect: verified
// states: 7
byte x
active [2] proctype Worker() { atomic { x++; assert(x == 1); x-- } }
