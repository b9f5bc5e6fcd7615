// expect: verified
// states: 6
chan c = [0] of { byte }
byte path
active proctype Sender() { c!1 }
active proctype Receiver() { { c?_ -> path = 1 } unless { c?1 -> path = 2 }; assert(path == 2) }
