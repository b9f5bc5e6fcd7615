// expect: verified
// flags: --fairness weak
bit done, noise
active proctype Worker() { done = 1 }
active proctype Spinner() { do :: noise = 1 - noise od }
ltl finishes { <> done }
