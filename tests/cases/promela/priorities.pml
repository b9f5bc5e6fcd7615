// expect: verified
// states: 10
byte order
active proctype Low() priority 1 { assert(order == 2) }
active proctype High() priority 5 { order++; _priority = 2; assert(order == 2) }
active proctype Middle() priority 3 { assert(order == 1 && get_priority(1) == 2); order++ }
