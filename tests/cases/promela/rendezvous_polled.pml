// expect: violated
chan c = [0] of { byte }
init { c?[1] }
