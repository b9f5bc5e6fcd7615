-- German's directory protocol for cache coherence, with data. The same model as german.bir.
const SIZE: 3;
type
  Cache: scalarset(SIZE);
  Value: scalarset(2);
  Line: enum { INVALID, SHARED, EXCLUSIVE };
  Request: enum { NO_REQUEST, REQUEST_SHARED, REQUEST_EXCLUSIVE };
  Grant: enum { NO_GRANT, INVALIDATE, GRANT_SHARED, GRANT_EXCLUSIVE };
var
  line: array [Cache] of Line;
  lineData: array [Cache] of Value;
  request: array [Cache] of Request;
  grant: array [Cache] of Grant;
  grantData: array [Cache] of Value;
  ack: array [Cache] of boolean;
  ackData: array [Cache] of Value;
  isSharer: array [Cache] of boolean;
  mustInvalidate: array [Cache] of boolean;
  isExclusive: boolean;
  command: Request;
  client: Cache;
  memory: Value;
  latest: Value;

procedure sendGrant(me: Cache; kind: Grant);
begin
  grant[me] := kind;
  grantData[me] := memory;
  isSharer[me] := true;
  command := NO_REQUEST;
  undefine client;
end;

ruleset first: Value do
  startstate begin
    for i: Cache do
      line[i] := INVALID;
      request[i] := NO_REQUEST;
      grant[i] := NO_GRANT;
      ack[i] := false;
      isSharer[i] := false;
      mustInvalidate[i] := false;
    end;
    isExclusive := false;
    command := NO_REQUEST;
    memory := first;
    latest := first;
  end;
end;

ruleset me: Cache do
  rule request[me] = NO_REQUEST & line[me] = INVALID ==> begin request[me] := REQUEST_SHARED; end;
  rule request[me] = NO_REQUEST & line[me] != EXCLUSIVE ==> begin request[me] := REQUEST_EXCLUSIVE; end;
  rule grant[me] = INVALIDATE & !ack[me] ==> begin
    grant[me] := NO_GRANT;
    ack[me] := true;
    if line[me] = EXCLUSIVE then ackData[me] := lineData[me]; end;
    line[me] := INVALID;
    undefine lineData[me];
  end;
  rule grant[me] = GRANT_SHARED | grant[me] = GRANT_EXCLUSIVE ==> begin
    line[me] := grant[me] = GRANT_SHARED ? SHARED : EXCLUSIVE;
    lineData[me] := grantData[me];
    grant[me] := NO_GRANT;
    undefine grantData[me];
  end;
  ruleset data: Value do
    rule line[me] = EXCLUSIVE ==> begin latest := data; lineData[me] := data; end;
  end;

  rule command = NO_REQUEST & request[me] != NO_REQUEST ==> begin
    command := request[me];
    request[me] := NO_REQUEST;
    client := me;
    for i: Cache do mustInvalidate[i] := isSharer[i]; end;
  end;
  rule grant[me] = NO_GRANT & mustInvalidate[me]
      & (command = REQUEST_EXCLUSIVE | command = REQUEST_SHARED & isExclusive) ==> begin
    grant[me] := INVALIDATE;
    mustInvalidate[me] := false;
  end;
  rule command != NO_REQUEST & ack[me] ==> begin
    ack[me] := false;
    isSharer[me] := false;
    if isExclusive then memory := ackData[me]; end;
    isExclusive := false;
    undefine ackData[me];
  end;
  rule command = REQUEST_SHARED & client = me & !isExclusive & grant[me] = NO_GRANT ==> begin
    sendGrant(me, GRANT_SHARED);
  end;
  rule command = REQUEST_EXCLUSIVE & client = me & !isExclusive & grant[me] = NO_GRANT
      & !exists i: Cache do isSharer[i] end ==> begin
    sendGrant(me, GRANT_EXCLUSIVE);
    isExclusive := true;
  end;
end;

invariant "exclusion" forall i: Cache do
  line[i] = EXCLUSIVE -> forall j: Cache do j = i | line[j] = INVALID end
end;
invariant "fresh data" (isExclusive | memory = latest) & forall i: Cache do line[i] = INVALID | lineData[i] = latest end;
