// expect: violated
// kind: assertion
chan missing
chan other = [1] of { bit }
init { missing!1 }
