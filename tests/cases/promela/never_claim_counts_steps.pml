// expect: violated
// kind: ltl
// The claim sees each local step.
byte x
init { byte i; i++; i++; x = i }
never { x == 0; x == 0; x == 0; x == 2 }
