// expect: verified
bool wants[2]; bit turn
active [2] proctype User() { bit entered
  do
  :: wants[_pid] = true; turn = 1 - _pid; !wants[1 - _pid] || turn == _pid; entered = 1
critical: entered = 0; wants[_pid] = false
  od
}
ltl exclusion { [] (!(User[0]@critical && User[1]@critical) && (User[1]@critical -> User[1]:entered)) }
