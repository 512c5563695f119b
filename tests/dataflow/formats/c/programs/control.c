#include <assert.h>
#include <stdbool.h>
#include <stdio.h>

#define SWAP(a, b) do { int t = a; a = b; b = t; } while (0)
#define MAX(a, b) ({ int x_ = (a), y_ = (b); x_ > y_ ? x_ : y_; })

int calls;
static int note(int n) { calls = calls * 3 + n; return n; }
static bool odd(int n) { return n & 1; }
static int counter(void) { static int n = 5; return n++; }
static int other_counter(void) { static int n; return n -= 2; }
static void early(int n) { if (n) return; calls++; }
static unsigned choose(int n) { if (n > 2) return -1; return n ? note(n) : 7u; }
static void release(int *p) { printf("release %d\n", *p); }

static int cleaned(int n) {
  for (int i = 0; i < 4; i++) {
    int held __attribute__((cleanup(release))) = i;
    int v[n + 1];
    v[n] = i;
    if (i == 0) continue;
    if (v[n] == n) return 10 + i;
    if (i == 2) break;
  }
  return -1;
}

static int classify(unsigned char c) {
  int score = 0;
  switch (c + 1) {
  case 1: score += 1;
  case 2: case 3: score += 10; break;
  default: score = -1;
  case 256: score *= 2; break;
  case 10 ... 12: return 99;
  }
  return score;
}

static int duff(int n) {
  int sum = 0, rounds = (n + 2) / 3;
  switch (n % 3) {
  case 0: do { sum += 1;
  case 2: sum += 10;
  case 1: sum += 100; } while (--rounds > 0);
  }
  return sum;
}

int main(void) {
  for (int a = 0; a < 3; a++)
    for (int b = 0; b < 3; b++) {
      int x = a && note(b), y = note(a) || b, z = a ? b ? 1 : note(2) : !b, w = a ?: b;
      int n = 0;
      while (n < 3 && (a || note(n) < b) && !(odd(n) && b == 2)) n++;
      do n += 2; while (!(n > 4 || odd(n)));
      for (; a ? n < 8 : odd(n); n++) ;
      calls %= 1000;
      printf("%d %d %d %d %d %d\n", x, y, z, w, n, calls + (a > b ? note(1) : 0) * 0);
    }
  int a = 1, b = 2, c;
  SWAP(a, b); c = MAX(a++, b + 5); early(0); early(1);
  { int a = 7; { int a = 8; c += a; } c += a; }
  c += a = b = note(4);
  if ((b = note(3)) > 2) c += b;
  int i = 0;
again:
  if (++i < 3) goto again;
  assert(i == 3);
  printf("%d %d %d %d\n", a, b, c, (i++, i--, i));
  counter(); other_counter();
  printf("%d %d %u %u\n", counter(), other_counter(), choose(3), choose(0));
  for (i = 0; i < 4; i++) printf("%d\n", cleaned(i));
  for (i = 0; i < 256; i += i < 12 ? 1 : 243) printf("%d %d\n", classify(i), duff(i + 1));
}
