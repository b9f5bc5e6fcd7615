// expect: verified
// states: 15
mtype = { data, ack }
chan c = [3] of { mtype, byte }
init {
  byte v, key = 7
  assert(empty(c) && nfull(c))
  c!data(300); c!ack, 7; c!data, 9
  assert(full(c) && nempty(c) && len(c) == 3 && c?[data, _] && !c?[ack, _] && c??[ack, eval(key)])
  c?<_, v>; assert(v == 44 && len(c) == 3)
  c??<data, 9>; c??ack, v; assert(v == 7)
  c?data(44); c?_, v; assert(v == 9)
}
