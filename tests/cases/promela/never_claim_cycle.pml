// expect: violated
// kind: ltl
byte x
active proctype Counter() { do :: x = (x + 1) % 3 od }
never { do :: true :: x == 1 -> break od; accept: do :: x < 3 od }
