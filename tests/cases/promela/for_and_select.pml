// expect: verified
// states: 49
typedef Item { byte weight }
chan items = [2] of { Item }
init {
  byte i, total, squares[3]; Item item
  for (i in squares) { squares[i] = i * i }
  for (i : 1 .. 2) { item.weight = squares[i]; items!item }
  for (item in items) { total = total + item.weight }
  assert(total == 5 && len(items) == 2)
  select (i : 2 .. 4); assert(i >= 2 && i <= 4)
  select (i : total .. total + 1); assert(i == 5 || i == 6)
}
