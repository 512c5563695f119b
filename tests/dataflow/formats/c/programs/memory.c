#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct node { int value; struct node *next; } Node;
typedef struct { char tag; short pair[2]; double weight; } Small;
struct big { long words[5]; struct { int x, y; } at; };
struct bits { unsigned low : 3; int signs : 5; unsigned long wide : 40; _Bool flag : 1; };
struct __attribute__((packed)) tight { char c; int n; };
union pun { float f; unsigned u; unsigned char bytes[4]; };
enum color { RED = -1, GREEN, BLUE = 7 };

int table[2][3] = {{1, 2, 3}, {4, 5, 6}}, *middle = &table[1][1], total, *alias = &total;
const char *names[] = {"zero", "one", "tw\303\266"};
struct big origin = {{1}, {2, 3}};
volatile int port;

static Small grown(Small s) { s.pair[1] += s.tag; s.weight *= 2; return s; }
static struct big moved(struct big b, int by) { b.at.x += by; b.words[4] = by; return b; }
static int twice(int n) { return 2 * n; }
static int negated(int n) { return -n; }
static void bump(int *p) { ++*p; }
static int old(a, b) char a; float b; { return a + b; }

static double sum(const char *kinds, ...) {
  va_list rest;
  va_start(rest, kinds);
  double all = 0;
  while (*kinds) all += *kinds++ == 'i' ? va_arg(rest, int) : va_arg(rest, double);
  va_end(rest);
  return all;
}

int main(void) {
  Node *list = NULL, *n;
  for (int i = 0; i < 4; i++) {
    if (!(n = malloc(sizeof *n))) return 1;
    *n = (Node){i * i, list};
    list = n;
  }
  while ((n = list) != NULL) { total += n->value; list = n->next; free(n); }
  *alias += 1; bump(&total);
  printf("%d %d %d %s\n", total, middle[-1], *middle, names[2]);

  int a[5] = {3, 1, 4}, *p = a, i = 0, x = 1;
  *p++ = 9; a[i++] += 2; p[1] = (*p)++; a[4] = i; bump(&x); *(char *)&x = 7;
  printf("%d %d %d %d %d %td\n", a[0], a[1], a[2], a[4], x, &a[4] - p);

  Small s = {'a', {1, 2}, 1.5}, t = grown(s);
  struct big b = moved(origin, 4);
  printf("%d %d %.2f %d %d %ld\n", s.pair[1], t.pair[1], t.weight, origin.at.x, b.at.x, b.words[4] + origin.words[0]);

  struct bits f = {0};
  f.low = 13; f.signs = -3; f.signs *= 7; f.wide = ~0ul; f.flag = 4; x = f.low++;
  struct tight packed[2] = {{1, 2}, {3, 4}};
  union pun u = {.f = 1.0f};
  enum color c = RED;
  printf("%u %d %lu %d %d %d %x %d %d\n", f.low, f.signs, (unsigned long)f.wide, f.flag, x, packed[1].n, u.u, u.bytes[3], c);

  int (*pick[])(int) = {twice, negated}, (*chosen)(int) = x ? negated : twice;
  char text[16] = "abc";
  memcpy(text + 3, names[1], 4);
  port = 3; port += port;
  printf("%d %d %s %zu %d %d\n", pick[0](4), (*chosen)(5), text, strlen(text), port, old(1, 2.5));
  float third = 1.0f / 3;
  printf("%.10f %.3f %d %u\n", third * 3.1f + 1, sum("idi", 1, 2.5, -3), (int)-2.7, (unsigned)3e9);
}
