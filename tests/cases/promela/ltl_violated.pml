// expect: violated
// kind: ltl
bit x
active proctype Toggler() { do :: x = 1 - x od }
ltl settles { eventually always (x == 0) }
