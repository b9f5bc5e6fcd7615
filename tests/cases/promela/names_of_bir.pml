// expect: verified
// states: 7
// These are keywords or generated names in the translation.
byte when, loc, me, partner, NaNd, Mtype
proctype thread(byte lock) { byte start = lock; when = start }
init { run thread(loc + me + partner + NaNd + Mtype + 1); when == 1 }
