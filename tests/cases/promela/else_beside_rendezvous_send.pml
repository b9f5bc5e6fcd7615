// expect: violated
// kind: assertion
// `else` is taken only while the receiver has not arrived.
chan c = [0] of { bit }
active proctype Starter() { c?1; skip; skip; c?1 }
active proctype Sender() { c!1; if :: c!1 :: else -> assert(false) fi }
