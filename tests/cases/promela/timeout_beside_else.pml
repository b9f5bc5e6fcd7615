// expect: verified
// states: 3
init { if :: timeout -> assert(false) :: else fi }
