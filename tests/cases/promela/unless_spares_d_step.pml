// expect: verified
// states: 5
byte x
init { { d_step { x = 1; x = 2 }; atomic { x = 3; assert(false) } } unless { x == 1 || x == 3 }; assert(x == 3) }
