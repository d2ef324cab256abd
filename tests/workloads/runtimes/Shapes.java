// SPDX-License-Identifier: GPL-2.0-or-later
import java.lang.reflect.Method;
import java.util.function.IntUnaryOperator;

/** Prints the backtrace of `spin` on one line, and then keeps calling it that way. */
public class Shapes {
    interface Shape {
        int area(int rounds);
    }

    static class Square implements Shape {
        public synchronized int area(int rounds) {
            return descend(3, rounds) + 1;
        }
    }

    static final Shape SHAPE = new Square();
    static boolean reports;
    static volatile int sink;

    static void report() {
        StringBuilder text = new StringBuilder();
        for (StackTraceElement at : new Throwable().getStackTrace()) {
            text.append(at.getClassName()).append('.').append(at.getMethodName());
            text.append(',').append(at.getFileName());
            text.append(',').append(at.getLineNumber()).append(' ');
        }
        System.out.println(text);
        reports = false;
    }

    static int spin(int rounds) {
        if (reports) report();
        int value = 0;
        for (int i = 0; i < rounds; i++) value = value * 31 + (value >> 3) + i;
        return value;
    }

    static int descend(int depth, int rounds) {
        if (depth == 0)
            return spin(rounds);





        // The lines above are more than one byte of the line table can skip.



        return descend(depth - 1, rounds) ^ depth;
    }

    public static void reflected(int rounds) {
        IntUnaryOperator area = count -> SHAPE.area(count);
        sink = area.applyAsInt(rounds);
    }

    public static void main(String[] arguments) throws Exception {
        Method method = Shapes.class.getMethod("reflected", int.class);
        for (long i = 0; ; i++) {
            reports = i == 20000;
            method.invoke(null, i < 20000 ? 1 : 20000);
        }
    }
}
