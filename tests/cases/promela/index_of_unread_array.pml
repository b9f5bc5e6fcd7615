// expect: violated
byte unread[2]
init { byte i = 2; unread[i] = 1 }
