// SPDX-License-Identifier: GPL-2.0-or-later
import java.math.BigInteger;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Makes and indexes text with the standard library, for ever. */
public class Documents {
    static final Pattern WORD = Pattern.compile("([a-z]+)(\\d*)|\\d+\\.\\d+");
    static volatile Object sink;

    static String write(Random random) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < 300; i++) {
            text.append(new BigInteger(90, random).toString(36));
            text.append(String.format(" %d %.3f ", i, random.nextDouble()));
        }
        return text.toString();
    }

    static Map<String, Integer> index(String text) {
        Map<String, Integer> counts = new TreeMap<>();
        for (Matcher found = WORD.matcher(text); found.find(); )
            counts.merge(found.group(), 1, Integer::sum);
        return counts;
    }

    /** The argument is how many documents warm it up. */
    public static void main(String[] arguments) {
        Random random = new Random(1);
        for (int i = 0; ; i++) {
            if (i == Integer.parseInt(arguments[0])) System.out.println("warm");
            sink = index(write(random)).keySet().stream().map(String::toUpperCase)
                    .collect(Collectors.groupingBy(String::length));
        }
    }
}
