// expect: verified
// states: 15
chan requests = [1] of { chan, byte }
active [2] proctype Client() { chan reply = [0] of { byte }; requests!reply, _pid; reply?eval(_pid + 10) }
active proctype Server() { chan reply; byte n
end:
  do
  :: requests?reply, n -> reply!n + 10
  od
}
