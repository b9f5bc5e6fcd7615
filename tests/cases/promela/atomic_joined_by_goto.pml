// expect: verified
// states: 7
byte x
active proctype Writer() { atomic { x = 1; goto inside }; atomic { skip; inside: x = 0 } }
active proctype Reader() { assert(x == 0) }
