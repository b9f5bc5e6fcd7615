#ifndef COUNTER_H
#define COUNTER_H
byte counter
inline increment() { atomic { counter++; assert(counter <= COUNT) } }
#endif
