// expect: verified
byte x
init { x = 1; x = 2; x = 3 }
ltl { ((x == 0) U (x == 1)) && ((x < 9) W false) && ((x == 2) V (x < 3)) && [] ((x == 1) -> <> (x == 3)) && (<> [] (x == 3) <-> true) }
