// expect: verified
// states: 5
chan c = [1] of { bit }
init { c!1; if :: c?1 :: else -> assert(false) fi; if :: c?1 -> assert(false) :: else fi }
