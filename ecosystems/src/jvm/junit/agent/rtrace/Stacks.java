package rtrace;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Tells from the stack whether a class runs for one test alone. */
final class Stacks {
    /** The names of the classes that have probes. */
    static final Set<String> OWN = ConcurrentHashMap.newKeySet();
    /** Those of them that may answer one test with what they got for another. */
    static final Set<String> WITH_STATE = ConcurrentHashMap.newKeySet();

    private static final String[] RUNNER = {"org.junit.platform.engine.", "org.junit.platform.launcher."};
    private static final String[] INDIRECT = {
        "java.lang.reflect.", "java.util.ServiceLoader", "jdk.internal.reflect.", "sun.reflect.",
    };
    /** These keep nothing that the code they call has made. */
    private static final String[] KNOWN = {
        "java.", "jdk.", "sun.", "kotlin.", "scala.", "rtrace.", "org.junit.", "org.assertj.", "org.hamcrest.",
    };

    /** These only pass on what they read. */
    private static final String[] READERS = {
        "java.io.", "java.lang.Class", "java.net.", "java.nio.file.Files", "java.util.jar.", "java.util.Scanner",
        "java.util.zip.", "jdk.internal.loader.", "rtrace.", "sun.net.www.", "sun.nio.fs.",
    };

    private Stacks() {}

    /** As {@code mayKeep}, for what is about to be read. */
    static boolean mayKeepData(StackTraceElement[] stack) {
        int caller = 0;
        while (caller < stack.length - 1 && startsWithAny(stack[caller].getClassName(), READERS)) {
            caller++;
        }
        for (StackTraceElement frame : stack) {
            if (WITH_STATE.contains(frame.getClassName())) {
                return true;
            }
        }
        return !OWN.contains(stack[caller].getClassName()) || mayKeep(stack);
    }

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

    static boolean startsWithAny(String name, String[] starts) {
        for (String start : starts) {
            if (name.startsWith(start)) {
                return true;
            }
        }
        return false;
    }
}
