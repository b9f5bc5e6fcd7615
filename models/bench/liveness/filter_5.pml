/* Peterson's filter lock for 5 threads */
byte level[5] = 0;
byte victim[5] = 0;
byte incs = 0;

active [5] proctype Worker()
{
  byte j = 0;
  byte k = 0;
L_idle: if
  :: d_step { true; j = 1 }; goto L_climb
  fi;
L_climb: if
  :: d_step { j < 5; level[_pid] = j }; goto L_yield_
  :: d_step { j == 5; incs = incs + 1; assert(incs == 1); j = 0 }; goto L_critical
  fi;
L_yield_: if
  :: d_step { true; victim[j] = _pid; k = 0 }; goto L_scan
  fi;
L_scan: if
  :: d_step { k < 5 && (k == _pid || level[k] < j); k = k + 1 }; goto L_scan
  :: d_step { k == 5 || victim[j] != _pid; j = j + 1; k = 0 }; goto L_climb
  fi;
L_critical: if
  :: d_step { true; incs = incs - 1; level[_pid] = 0 }; goto L_idle
  fi;
}

ltl served { [] (Worker[0]@L_climb -> <> Worker[0]@L_critical) }
