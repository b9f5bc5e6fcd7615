// expect: verified
// states: 9
// Merging must not turn the loop into one endless step.
bit x
active proctype Spinner() { byte i; do :: i = (i + 1) % 3 od }
active proctype Other() { x = 1 }
