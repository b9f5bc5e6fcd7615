// expect: violated
// kind: ltl
bit x
active proctype Idler() {
  do
  :: x = 1 - x
  :: x == 1 ->
progress: x = 0
  od
}
