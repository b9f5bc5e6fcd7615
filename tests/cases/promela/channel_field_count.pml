// expect: violated
// kind: assertion
chan c = [1] of { byte, byte }
proctype Sender(chan out) { out!1 }
init { run Sender(c) }
