// expect: verified
// states: 9
chan buffered = [1] of { byte }
chan direct = [0] of { byte }
active proctype Sender() { chan out; if :: out = buffered :: out = direct fi; out!1 }
active proctype Receiver() { if :: buffered?1 :: direct?1 fi }
