// expect: verified
byte x
active proctype Counter() {
  do
  :: x < 2 -> x++
  :: x == 2 ->
progress: x = 0
  :: x == 1 -> break
  od
}
