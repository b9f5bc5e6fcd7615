// expect: verified
byte x
init { x = 1; x = 2 }
never { do :: atomic { x == 2 -> assert(x > 1) } :: else od }
