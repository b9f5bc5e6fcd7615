// expect: verified
// states: 23
// Each expansion has its own variables and labels, and its arguments are substituted as text.
inline count_down(from) {
  byte left = from
again:
  if
  :: left > 0 -> left--; total++; goto again
  :: else
  fi
}
inline twice(v) { return v * 2 }
byte total
init {
  count_down(2); count_down(3)
  total = twice(1 + total)
  assert(total == 11)
}
