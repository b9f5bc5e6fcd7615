// expect: verified
// states: 13
bit turn; byte count
active [2] proctype Player() provided (turn == _pid) {
end:
  do
  :: count < 3 -> assert(count % 2 == _pid); count++; turn = 1 - turn
  od
}
