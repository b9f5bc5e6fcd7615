// expect: verified
// states: 38
proctype Factorial(byte n; chan result) {
  chan inner = [1] of { byte }; byte value = 1
  if
  :: n > 1 -> run Factorial(n - 1, inner); inner?value
  :: else
  fi
  result!n * value
}
init { chan answer = [1] of { byte }; run Factorial(4, answer); answer?24 }
