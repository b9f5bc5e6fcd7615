// expect: verified
byte seen
active proctype Worker() { seen = _nr_pr; assert(seen == 2) }
ltl counted { <> (seen == 2) }
