// expect: violated
// kind: assertion
// A receive is never executable by itself, so `else` is.
chan c = [0] of { bit }
active proctype Sender() { c!1 }
active proctype Receiver() { if :: c?1 :: else -> assert(false) fi }
