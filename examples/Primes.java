public class Primes {
    static int tests;

    static boolean isPrime(int n) {
        for (int d = 2; d * d <= n; d++) {
            tests++;
            if (n % d == 0) return false;
        }
        return true;
    }

    public static void main(String[] args) {
        int found = 0;
        for (int n = 2; n < 30; n++) {
            if (isPrime(n)) found++;
        }
        System.out.println(found);
        System.out.println(tests);
    }
}
