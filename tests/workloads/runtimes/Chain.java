// SPDX-License-Identifier: GPL-2.0-or-later
/** Spends the given seconds below a known chain of calls, once it is compiled. */
public class Chain {
    static int inner(int value, int rounds) {
        for (int i = 0; i < rounds; i++) value = value * 31 + (value >> 3) + i;
        return value;
    }

    static int middle(int value, int rounds) {
        return inner(value, rounds) ^ 1;
    }

    static int outer(int value, int rounds) {
        return middle(value, rounds) + 1;
    }

    public static void main(String[] arguments) {
        int value = 0;
        for (int i = 0; i < 30000; i++) value = outer(value, 10);
        System.out.println("warm");
        long end = System.currentTimeMillis() + 1000 * Long.parseLong(arguments[0]);
        while (System.currentTimeMillis() < end) value = outer(value, 2000000);
    }
}
