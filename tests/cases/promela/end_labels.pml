// expect: verified
// states: 16
chan requests = [0] of { byte }
active proctype Server() { byte request
end:
  do
  :: requests?request -> request = 0
  od
}
active [2] proctype Client() { requests!_pid }
