// expect: violated
// kind: assertion
byte x
init { d_step { x = 1; x == 2 } }
