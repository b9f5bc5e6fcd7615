// expect: violated
// kind: ltl
// flags: --fairness weak
// The receiver could always set `done`, but it keeps moving by receiving.
chan c = [0] of { bit }
bit done
active proctype Sender() { end: do :: c!1 od }
active proctype Receiver() { do :: c?1 :: done = 1; break od }
ltl finishes { <> done }
