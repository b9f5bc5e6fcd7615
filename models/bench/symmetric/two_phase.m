-- Two-phase commit with interchangeable resource managers. The same model as two_phase.bir.
const SIZE: 3;
type
  Manager: scalarset(SIZE);
var
  phase: array [Manager] of enum { WORKING, PREPARED, COMMITTED, ABORTED };
  sent: array [Manager] of boolean;
  heard: array [Manager] of boolean;
  decision: enum { OPEN, COMMIT, ABORT };

startstate begin
  for i: Manager do
    phase[i] := WORKING;
    sent[i] := false;
    heard[i] := false;
  end;
  decision := OPEN;
end;

ruleset me: Manager do
  rule phase[me] = WORKING ==> begin phase[me] := PREPARED; sent[me] := true; end;
  rule phase[me] = WORKING ==> begin phase[me] := ABORTED; end;
  rule decision = COMMIT ==> begin phase[me] := COMMITTED; end;
  rule decision = ABORT ==> begin phase[me] := ABORTED; end;
  rule decision = OPEN & sent[me] ==> begin heard[me] := true; end;
end;

rule decision = OPEN & forall i: Manager do heard[i] end ==> begin decision := COMMIT; end;
rule decision = OPEN ==> begin decision := ABORT; end;

invariant "consistent" !(exists i: Manager do phase[i] = COMMITTED end & exists i: Manager do phase[i] = ABORTED end);
