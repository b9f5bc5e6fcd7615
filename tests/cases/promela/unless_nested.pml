// expect: verified
// states: 6
// The outer escape takes precedence, and applies before each statement.
byte x, path
init {
  { { x = 1; assert(false) } unless { x == 1 -> path = 1 } } unless { x == 1 && path == 0 -> path = 2 }
  assert(path == 2)
}
