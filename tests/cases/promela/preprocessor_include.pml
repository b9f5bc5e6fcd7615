// expect: verified
// flags: -DCOUNT=3 -DCHECKED
// states: 15
#include "include/counter.h"
#include "include/counter.h"
active [COUNT] proctype Worker() { increment() }
#ifndef CHECKED
init { assert(false) }
#endif
