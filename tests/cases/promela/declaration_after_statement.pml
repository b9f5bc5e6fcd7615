// expect: verified
// states: 13
// It is a step, which assigns the initial value each time.
init {
  byte round
  do
  :: round < 2 -> byte fresh; assert(fresh == 0); fresh = 1; round++
  :: else -> break
  od
}
