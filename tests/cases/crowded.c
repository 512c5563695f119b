/* Each function keeps more values than there are registers across one construct that an allocator must respect. */
#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#define APART __attribute__((noinline))
#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13)
#define LOAD(n) long v##n = seeds[n];
#define ADD(n) *3 + v##n
#define SUM (1 EACH(ADD))
#define LOAD_REAL(n) double d##n = reals[n];
#define LOAD_SINGLE(n) float s##n = reals[n];
#define ADD_REAL(n) +d##n * s##n

volatile long seeds[14] = {3, -1, 4, 1 << 30, -5, 9, 2, 6, 53, 58, 97, -93, 23, 1L << 40};
volatile double reals[14] = {.1, .2, .3, .4, .5, .6, .7, .8, .9, 1.1, 1.2, 1.3, 1.4, 1.5};
jmp_buf back;

APART long next(long x) { return x * 7 + seeds[x & 7]; }
APART void fill(char *p, long n) { p[0] = n, p[n - 1] = next(n); }
APART void leap(long x) { longjmp(back, x | 1); }

APART long table(long x) {
  EACH(LOAD)
  for (int i = 0; i < 9; i++) switch ((x + i) & 7) {
    case 0: v0 = next(v1);
    case 1: v1 += v2;
    case 2: v2 = next(v3) + (int)v12; break;
    case 3: v3 ^= v13; break;
    case 4: v4 = 0;
    case 5: v5 += next(v6 & 255);
  }
  return SUM;
}

APART long threaded(long x) {
  static void *const steps[] = {&&first, &&second, &&done};
  EACH(LOAD)
  long a, b, i = 0;
first:
  v0 = next(v1 + x), a = v2, v2 = v3, v3 = a;
  goto *steps[++i & 1];
second:
  b = v4, v4 = v13 + v0, v13 = b;
  goto *steps[++i > 8 ? 2 : i % 3 == 0];
done:
  return SUM;
}

APART double floats(long x) {
  EACH(LOAD_REAL) EACH(LOAD_SINGLE)
  for (double t; x > 0; x--) t = d0, d0 = d1, d1 = t, s2 += next(x);
  return 0 EACH(ADD_REAL);
}

APART long variadic(int n, ...) {
  va_list list;
  va_start(list, n);
  long sum = 0;
  while (n--) sum = next(sum) + va_arg(list, long);
  va_end(list);
  return sum;
}

APART long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, int j) {
  return next(a) + next(i) * b - c * d + e * f - g * h + i * j;
}

APART long tail(long (*f)(long), long x) { return f(next(x)); }

APART long assembly(long x) {
  EACH(LOAD)
  long early;
  __asm__ volatile("add %1, %2, %3\n li t0, 1\n li s2, 2\n add %0, %1, %2 # {a}, b"
                   : "=r"(x), "=&r"(early) : "r"(x), "r"(v0) : "t0", "s2");
  __asm__("addi %0, %0, %1" : "+r"(v1) : "i"(3));
  return next(x) + early + v0 + SUM;
}

APART long atomics(long x) {
  static _Atomic int word = 1;
  static _Atomic char byte;
  int expected = 1;
  atomic_compare_exchange_strong(&word, &expected, x);
  return atomic_fetch_add(&byte, x) + next(expected) + atomic_fetch_add(&word, 1) + byte;
}

APART long frames(long n) {
  _Alignas(64) char large[70000];
  EACH(LOAD)
  for (long i = 1; i < 3; i++) {
    char grown[n + i];
    fill(grown, n + i), v3 += grown[0];
  }
  char *more = alloca(n);
  fill(more, n), fill(large, sizeof large);
  return SUM + more[0] + large[sizeof large - 1];
}

APART long jumping(long x) {
  long kept = next(x), also = next(kept);
  if (setjmp(back)) return kept * 3 + also;
  EACH(LOAD)
  v0 += next(v1), leap(SUM);
  return 0;
}

int main(void) {
  printf("%ld %ld %.9f\n", table(3), threaded(5), floats(3));
  printf("%ld %ld\n", variadic(9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L), many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
  printf("%ld %ld %ld %ld %ld\n", tail(next, 2), assembly(4), atomics(6), frames(10), jumping(8));
}
