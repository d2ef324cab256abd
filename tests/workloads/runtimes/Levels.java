// SPDX-License-Identifier: GPL-2.0-or-later
/** Spins below the given number of frames. */
public class Levels {
    static int level(int left, int rounds) {
        int value = left > 1 ? level(left - 1, rounds) : 0;
        for (int i = 0; left == 1 && i < rounds; i++) value = value * 31 + i;
        return value;
    }

    public static void main(String[] arguments) {
        int frames = Integer.parseInt(arguments[0]) - 1;
        for (int i = 0; i < 1000; i++) level(frames, 1);
        System.out.println("warm");
        while (true) level(frames, 1000000);
    }
}
