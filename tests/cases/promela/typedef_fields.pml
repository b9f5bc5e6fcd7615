// expect: verified
// states: 13
typedef Cell { bit used; byte values[2] = 7 }
typedef Row { Cell cells[2]; chan link = [1] of { byte } }
Row rows[2]
chan cells = [1] of { Cell }
typedef Point { byte x, y }
proctype Reader(Point copy) { assert(copy.x == 7 && copy.y == 9) }
init {
  Cell received; Point point
  rows[1].cells[0].used = 1; rows[1].cells[0].values[1] = 9
  cells!rows[1].cells[0]; cells?received
  rows[0].link!4
  assert(len(rows[1].link) == 0 && rows[1].cells[1].values[1] == 7)
  point.x = received.values[0]; point.y = received.values[1]
  run Reader(point)
}
