// expect: verified
// states: 3
byte x = 1
init { if :: d_step { x == 1 -> x = 2 } :: d_step { else -> assert(false) } fi }
