// expect: verified
// states: 7
chan c = [0] of { byte, byte }
byte got
active proctype Sender() { c!1, 5; c!2, 6 }
active proctype Receiver() { do :: c?2, got -> break :: c?1, got -> assert(got == 5) od; assert(got == 6) }
