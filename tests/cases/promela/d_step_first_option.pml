// expect: verified
// states: 4
byte x
init { d_step { if :: x = 1 :: x = 2 fi; do :: x < 5 -> x = x + 2 :: true -> break od; skip }; assert(x == 5) }
