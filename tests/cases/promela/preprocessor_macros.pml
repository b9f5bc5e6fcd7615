// expect: verified
// states: 5
// Arguments, nesting, pasting, variadic macros, self-reference and conditionals.
#define SQUARE(v) ((v) * (v))
#define APPLY(f, v) f(v)
#define JOIN(a, b) a ## b
#define SHOW(v) printf(#v " is not joined in Promela")
#define FIRST(a, ...) a
#define total total
#define LONG 1 + \
  2
#if defined(SQUARE) && !defined UNDEFINED && (0x10 >> 2 == 4 ? 010 == 8 : 1 / 0)
#  define BRANCH 1
#elif 1
#  define BRANCH 2
#else
#  error it's unreachable
#endif
#undef APPLY
#ifndef APPLY
#define APPLY(f, v) f(f(v))
#endif
byte total, x1 = 5
init {
  total = APPLY(SQUARE, 1 + 1)
  assert(total == 16 && JOIN(x, 1) == 5 && FIRST(3, 4, 5) == 3 && LONG == 3 && BRANCH == 1)
  assert(__LINE__ > 20)
}
