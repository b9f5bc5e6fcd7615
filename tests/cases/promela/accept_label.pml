// expect: violated
// kind: ltl
bit x
active proctype Looper() {
accept:
  do
  :: atomic { x = 1 - x }
  od
}
