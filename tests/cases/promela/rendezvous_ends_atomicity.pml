// expect: violated
// kind: assertion
chan c = [0] of { bit }
byte x
active proctype Sender() { atomic { x = 1; c!1; x = 0 } }
active proctype Receiver() { c?1; assert(x == 0) }
