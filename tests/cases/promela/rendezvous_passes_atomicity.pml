// expect: verified
// states: 12
// The receiver goes on at once, and the sender resumes later.
chan c = [0] of { bit }
byte x
active proctype Sender() { atomic { x = 1; c!1; assert(x == 0) } }
active proctype Receiver() { atomic { c?1; x = 0 } }
active proctype Observer() { assert(x == 0) }
