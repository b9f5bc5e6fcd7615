// expect: verified
// states: 7
hidden byte scratch
byte a = 1, b = 2
active [2] proctype Swapper() { d_step { scratch = a; a = b; b = scratch } }
