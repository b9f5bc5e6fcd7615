// expect: violated
// kind: assertion
byte x; bool ready
active proctype Writer() { atomic { x = 1; ready; x = 0 } }
active proctype Reader() { assert(x == 0); ready = true }
