// SPDX-License-Identifier: GPL-2.0-or-later
/** Sleeps again and again below a known chain of calls. */
public class Waits {
    static void inner(long milliseconds) throws Exception {
        Thread.sleep(milliseconds);
    }

    static void middle(long milliseconds) throws Exception {
        inner(milliseconds);
    }

    static void outer(long milliseconds) throws Exception {
        middle(milliseconds);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 1000; i++) outer(0);
        System.out.println("warm");
        while (true) outer(20);
    }
}
