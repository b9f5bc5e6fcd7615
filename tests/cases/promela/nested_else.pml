// expect: verified
// states: 4
// An inner `else` yields to the options before it, and not to those after it.
byte taken
init {
  if
  :: true -> taken = 1
  :: if :: taken == 9 :: else -> assert(false) fi
  fi
}
