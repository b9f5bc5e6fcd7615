// expect: verified
// states: 11
byte sum
active proctype Adder(byte amount) { sum = sum + amount + 1 }
init { run Adder(5); _nr_pr == 2 && sum == 7 }
