// expect: violated
// kind: deadlock
// `First` cannot be removed while `Second` exists.
active proctype First() { skip }
active proctype Second() { _nr_pr == 1 }
