// expect: violated
// kind: deadlock
// The server stops after a receive, where the sender has put it, and not at its `end` label.
chan requests = [0] of { byte }
byte served
active proctype Server() {
end:
  do
  :: requests?_ -> served < 1 -> served++
  od
}
active [2] proctype Client() { requests!_pid }
