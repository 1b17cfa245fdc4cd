package rtrace;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.Arrays;
import java.util.StringJoiner;

/**
 * Takes rtrace out of the environment of a JVM that runs tests. Otherwise a JVM that a test starts
 * would print "Picked up JAVA_TOOL_OPTIONS", and a runner that it starts would skip tests.
 *
 * <p>Java has no unsetenv, and a child gets the C library's variables unless its ProcessBuilder
 * was asked for them. So this shortens the strings where they lie, before Java first copies them.
 */
final class Environment {
    private static final String VARIABLES = "JAVA_TOOL_OPTIONS|NODE_OPTIONS|GOFLAGS|LD_PRELOAD";
    private static final String SIGN = "/.rtrace-";
    private static final String SELECTION = "RTRACE_SELECTION=";
    /** An entry can be renamed, but not removed. This is shorter than any that it replaces. */
    private static final String BLANK = "RTRACE_UNSET=";
    /** Of the fields of /proc/self/stat that follow the program's name. */
    private static final int ENV_START = 47;

    private Environment() {}

    /** Returns the selection's folder, if there is one and no child can see it. */
    static String withdraw() {
        String selection = null;
        try (RandomAccessFile memory = new RandomAccessFile("/proc/self/mem", "rw")) {
            String status = new String(Run.read("/proc/self/stat"), ISO_8859_1);
            long at = Long.parseLong(status.substring(status.lastIndexOf(')') + 2).split(" ")[ENV_START]);
            for (String entry : new String(Run.read("/proc/self/environ"), ISO_8859_1).split("\0")) {
                if (entry.startsWith(SELECTION)) {
                    selection = entry.substring(SELECTION.length());
                    shorten(memory, at, entry, BLANK);
                } else if (entry.contains(SIGN) && entry.split("=")[0].matches(VARIABLES)) {
                    shorten(memory, at, entry, theirs(entry));
                }
                at += entry.length() + 1;
            }
            return selection;
        } catch (IOException | RuntimeException refused) {
            return null;
        }
    }

    private static String theirs(String entry) {
        String[] variable = entry.split("=", 2);
        String separator = variable[0].equals("LD_PRELOAD") ? ":" : " ";
        StringJoiner kept = new StringJoiner(separator, variable[0] + "=", "").setEmptyValue(BLANK);
        for (String part : variable[1].split(separator)) {
            if (!part.contains(SIGN)) {
                kept.add(part);
            }
        }
        return kept.toString();
    }

    private static void shorten(RandomAccessFile memory, long at, String entry, String shorter)
        throws IOException {
        byte[] found = new byte[entry.length()];
        memory.seek(at);
        memory.readFully(found);
        if (!entry.equals(new String(found, ISO_8859_1))) {
            throw new IOException("the environment is not where the kernel says");
        }
        memory.seek(at);
        memory.write(Arrays.copyOf(shorter.getBytes(ISO_8859_1), entry.length()));
    }
}
