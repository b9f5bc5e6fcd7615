// expect: verified
// states: 6
byte steps
active proctype Worker() { steps++; steps++; end: false }
active proctype Watchdog() { timeout -> assert(steps == 2) }
