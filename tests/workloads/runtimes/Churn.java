// SPDX-License-Identifier: GPL-2.0-or-later
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.IntUnaryOperator;

/**
 * Loads one class again and again under other names, has it compiled, and unloads it.
 * Only `callN` calls the one that is named `WorkN`, so a stack shows a wrong name.
 */
public class Churn extends ClassLoader {
    static volatile int sink;

    static int call0(IntUnaryOperator work) { return work.applyAsInt(200); }
    static int call1(IntUnaryOperator work) { return work.applyAsInt(200); }
    static int call2(IntUnaryOperator work) { return work.applyAsInt(200); }
    static int call3(IntUnaryOperator work) { return work.applyAsInt(200); }
    static int call4(IntUnaryOperator work) { return work.applyAsInt(200); }

    static void run(int number, IntUnaryOperator work, long nanoseconds) {
        for (long end = System.nanoTime() + nanoseconds; System.nanoTime() < end; ) {
            if (number == 0) sink = call0(work);
            if (number == 1) sink = call1(work);
            if (number == 2) sink = call2(work);
            if (number == 3) sink = call3(work);
            if (number == 4) sink = call4(work);
        }
    }

    IntUnaryOperator load(String template, int number) throws Exception {
        byte[] bytes = template.replace("WorkN", "Work" + number)
                .getBytes(StandardCharsets.ISO_8859_1);
        Class<?> loaded = defineClass(null, bytes, 0, bytes.length);
        java.lang.reflect.Constructor<?> make = loaded.getDeclaredConstructor();
        make.setAccessible(true);
        return (IntUnaryOperator) make.newInstance();
    }

    /** The arguments are the folder of the classes, and how many milliseconds each lives. */
    public static void main(String[] arguments) throws Exception {
        String template = new String(Files.readAllBytes(Paths.get(arguments[0], "WorkN.class")),
                StandardCharsets.ISO_8859_1);
        long nanoseconds = 1000000 * Long.parseLong(arguments[1]);
        for (int i = 0; ; i++) {
            if (i == 3) System.out.println("warm");
            run(i % 5, new Churn().load(template, i % 5), nanoseconds);
            System.gc();
        }
    }
}

class WorkN implements IntUnaryOperator {
    static int spin(int rounds) {
        int value = 0;
        for (int i = 0; i < rounds; i++) value = value * 31 + (value >> 3) + i;
        return value;
    }

    public int applyAsInt(int rounds) {
        return spin(rounds) + new int[rounds].length;
    }
}
