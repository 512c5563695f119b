// invoke, landingpad, resume, and types with quoted names.
extern "C" int printf(const char *, ...);

namespace counting {
template <typename T> struct Guard { T *total; ~Guard() { ++*total; } };
}

int risky(int n) { if (n % 3 == 0) throw n; return n * 2; }

int attempt(int n, int *total) {
    int result = -1, once;
    try {
        counting::Guard<int> guard{total};
        once = risky(n);
        result = once;
        result += risky(n + 1);
    } catch (int thrown) {
        return result - thrown;
    }
    return result + once;
}

int main() {
    int total = 0;
    for (int n = 0; n < 7; n++) printf("%d ", attempt(n, &total));
    printf("%d\n", total);
}
