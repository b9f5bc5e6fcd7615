// expect: violated
// kind: out-of-range
// The index is within the flattened array, but not within its own.
typedef Row { byte items[2] }
Row rows[2]
init { byte i = 2; rows[0].items[i] = 1 }
