/* Lamport's bakery for 4 threads, tickets up to 6 */
byte choosing[4] = 0;
byte number[4] = 0;
byte incs = 0;

active [4] proctype Customer()
{
  byte j = 0;
  byte most = 0;
L_idle: if
  :: d_step { number[0] < 6 && number[1] < 6 && number[2] < 6 && number[3] < 6; choosing[_pid] = 1; j = 0; most = 0 }; goto L_look
  fi;
L_look: if
  :: d_step { j < 4; most = (number[j] > most -> number[j] : most); j = j + 1 }; goto L_look
  :: d_step { j == 4 && most < 6; number[_pid] = most + 1; j = 0; most = 0 }; goto L_chosen
  :: d_step { j == 4 && most == 6; choosing[_pid] = 0; j = 0; most = 0 }; goto L_idle
  fi;
L_chosen: if
  :: d_step { true; choosing[_pid] = 0 }; goto L_next
  fi;
L_next: if
  :: d_step { j < 4 && choosing[j] == 0 }; goto L_compare
  :: d_step { j == 4; incs = incs + 1; assert(incs == 1); j = 0 }; goto L_critical
  fi;
L_compare: if
  :: d_step { number[j] == 0 || number[j] > number[_pid] || (number[j] == number[_pid] && j >= _pid); j = j + 1 }; goto L_next
  fi;
L_critical: if
  :: d_step { true; incs = incs - 1; number[_pid] = 0 }; goto L_idle
  fi;
}

ltl served { [] (Customer[0]@L_chosen -> <> Customer[0]@L_critical) }
