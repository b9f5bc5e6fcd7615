// expect: verified
// states: 13
bool locked; bool inside[3]
active [3] proctype Worker() {
  do
  :: atomic { !locked -> locked = true }; inside[_pid] = true; assert(inside[_pid]); inside[_pid] = false; locked = false
  od
}
