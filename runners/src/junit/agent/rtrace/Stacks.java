package rtrace;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Tells from the stack whether a class runs for one test alone. */
final class Stacks {
    /** The names of the classes that have probes. */
    static final Set<String> OWN = ConcurrentHashMap.newKeySet();

    private static final String[] RUNNER = {"org.junit.platform.engine.", "org.junit.platform.launcher."};
    private static final String[] INDIRECT = {
        "java.lang.reflect.", "java.util.ServiceLoader", "jdk.internal.reflect.", "sun.reflect.",
    };
    /** These keep nothing that the code they call has made. */
    private static final String[] KNOWN = {
        "java.", "jdk.", "sun.", "kotlin.", "scala.", "rtrace.", "org.junit.", "org.assertj.", "org.hamcrest.",
    };

    private Stacks() {}

    static boolean isKnown(String name) {
        return startsWithAny(name, KNOWN);
    }

    /**
     * Whether an initialiser, a cache, reflection or a framework lies between the class and the
     * runner, or the thread is not the runner's. Any of these may keep the result for later tests.
     */
    static boolean mayKeep(StackTraceElement[] stack) {
        boolean isIndirect = false;
        for (StackTraceElement frame : stack) {
            String name = frame.getClassName();
            if (frame.getMethodName().equals("<clinit>") || frame.getMethodName().endsWith("omputeIfAbsent")) {
                return true;
            } else if (startsWithAny(name, INDIRECT)) {
                isIndirect = true;
            } else if (startsWithAny(name, RUNNER) && !name.contains(".store.")) {
                return false;
            } else if (name.startsWith("org.junit.")) {
                isIndirect = false;
            } else if (!isKnown(name) && (isIndirect || !OWN.contains(name))) {
                return true;
            }
        }
        return true;
    }

    private static boolean startsWithAny(String name, String[] starts) {
        for (String start : starts) {
            if (name.startsWith(start)) {
                return true;
            }
        }
        return false;
    }
}
