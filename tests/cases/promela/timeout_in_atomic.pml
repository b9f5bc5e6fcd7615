// expect: violated
// kind: invariant
// The `atomic` blocks, so its state is seen before the timeout.
bit inside
init { atomic { inside = 1; timeout; inside = 0 } }
ltl outside { [] !inside }
