// expect: verified
// states: 19
// A process is removed only after all later ones, and then its pid is used again.
bool done
proctype Child() { done }
init {
  pid first, second
  first = run Child(); second = run Child()
  assert(first == 1 && second == 2 && _nr_pr == 3)
  done = true
  _nr_pr == 1
  first = run Child()
  assert(first == 1)
}
