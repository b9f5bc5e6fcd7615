// expect: violated
// kind: assertion
byte taken
init {
  if
  :: if :: taken == 9 :: else -> assert(false) fi
  :: true -> taken = 1
  fi
}
