// expect: verified
// states: 4
mtype = { a, b, c }
mtype = { d e }
mtype:fruit = { apple, pear }
init {
  mtype:fruit f = pear; mtype m
  assert(a == 3 && c == 1 && d == 5 && e == 4 && apple == 2 && f == 1 && m == 0)
  printm(f)
}
