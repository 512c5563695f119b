/* What mem2reg must take care over, as C says it. */
#include <stdarg.h>
#include <stdio.h>

struct pair { int a, b; };

int shared_cases(int n) {
    int x = 1;
    switch (n) {
    case 0: x = 5;
    case 1: case 2: case 7: x += 2; break;
    case 3: case 4: break;
    default: return -x;
    }
    return x;
}

int computed_goto(int n) {
    static void *table[] = {&&odd, &&even};
    int total = 0;
    goto *table[n & 1];
odd: total += 3; if (n-- > 0) goto *table[n & 1]; return total;
even: total *= 2; if (n-- > 0) goto *table[n & 1]; return total + 1;
}

int punned(float f) { float copy = f; return *(int *)&copy; }
int kept_volatile(int n) { volatile int v = n; v++; return v; }
int through_pointers(int n) { int x = n, *p = &x, **q = &p; if (n > 2) **q += 4; return x; }
int stored_late(int n) { int last, sum = 0; for (int i = 0; i < n; i++) { if (i) sum += last; last = i * i; } return sum; }
int stored_once(int n) { int x; for (int i = 0; i < n; i++) if (i == 1) x = 9; return n > 1 ? x : 0; }
int dead_code(int n) { int x = n; goto end; never: x++; if (x) goto never; end: return x; }
int variable_length(int n) { int a[n + 1]; a[n] = n; return a[n]; }
int whole_struct(int n) { struct pair p = {n, 2}, q = p; return q.a * q.b; }
int inline_text(int größe) { int x = größe; __asm__("# %0; \"%%1\", !x !1" : "+r"(x)); return x; }
int asm_goto(int n) { int x = 1; if (n) __asm__ goto("" : : "r"(n) : : out); x = 2; out: return x; }
int atomic_access(int n) { int x; __atomic_store_n(&x, n, __ATOMIC_SEQ_CST); return __atomic_load_n(&x, __ATOMIC_SEQ_CST); }
int vector(int n) { typedef int four __attribute__((vector_size(16))); four v = {1, 2, 3, 4}; if (n) v += v; return v[2]; }
int variadic(int n, ...) { va_list list; va_start(list, n); int s = 0; while (n--) s += va_arg(list, int); va_end(list); return s; }

int main(void) {
    int (*each[])(int) = {shared_cases, computed_goto, kept_volatile, through_pointers, stored_late, stored_once,
                          dead_code, variable_length, whole_struct, inline_text, asm_goto, atomic_access, vector};
    for (int n = 0; n < 9; n++)
        for (unsigned f = 0; f < sizeof each / sizeof *each; f++) printf("%d ", each[f](n));
    printf("%d %d\n", punned(1.5f), variadic(2, 30, 12));
    return 0;
}
