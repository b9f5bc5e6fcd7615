// expect: violated
// kind: assertion
byte x
active proctype Writer() { atomic { x = 1; goto outside }; outside: x = 0 }
active proctype Reader() { assert(x == 0) }
