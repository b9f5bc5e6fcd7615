// expect: verified
// states: 12
bit b; bool flags[2]; byte y = 255; short s = 32767; int i = 2147483647; unsigned u : 3 = 7
init {
  b = 2; y++; s++; u = u + 2; flags[0] = 2
  assert(b == 0 && y == 0 && s == -32768 && u == 1 && flags[0] == 2)
  y = -1; s = 70000; i = -7 / 2 + -7 % 2 + (-8 >> 1) + ~0
  assert(y == 255 && s == 4464 && i == -9 && 'a' == 97)
}
