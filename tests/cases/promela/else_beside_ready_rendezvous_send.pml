// expect: verified
// states: 4
chan c = [0] of { bit }
active proctype Receiver() { c?1 }
active proctype Sender() { if :: c!1 :: else -> assert(false) fi }
