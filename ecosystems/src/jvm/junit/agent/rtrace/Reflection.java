package rtrace;

import java.util.Collections;
import java.util.HashSet;
import java.util.Set;

/** What the JDK calls as it shows a class or a line number to the program. */
public final class Reflection {
    private static final String[] OWN_WAYS = {
        "rtrace.Stacks", "rtrace.Reflection", "java.lang.Class", "java.lang.reflect.", "jdk.internal.reflect.", "sun.reflect.",
    };
    /** These keep nothing but a description of the class. */
    private static final String[] DESCRIBERS = {"java.io.", "java.beans.", "com.sun.beans.", "java.lang.", "java.util.concurrent.", "java.util.ServiceLoader"};
    private static final String[] PRINTERS = {"rtrace.", "java.", "jdk.", "sun."};

    /** The parts that have been told of in this stretch, with who looked. */
    private static final Set<String> TOLD = Collections.synchronizedSet(new HashSet<>());

    private Reflection() {}

    static void forget() {
        TOLD.clear();
    }

    public static void shows(Class<?> shown, String part) {
        Type type = shown.getClassLoader() == null ? null : Type.of(shown);
        if (type == null || State.isLooking()) {
            return;
        }
        if (part.equals("constants")) {
            Stretch.use(type.site);
            return;
        }
        for (String field : part.equals("fields") && type.hasRun ? type.staticFields : Collections.<String>emptySet()) {
            Stretch.use(type.site(Site.Kind.FIELD, field, type.name));
        }
        StackTraceElement[] stack = Stacks.now();
        String looker = Stacks.firstBeyond(stack, OWN_WAYS);
        boolean isRunners = looker.startsWith("org.junit.") || looker.startsWith("org.testng.") || looker.startsWith("junit.")
            || looker.startsWith("org.apache.maven.") || looker.startsWith("org.gradle.") || looker.startsWith("rtrace.");
        // What a runner or a framework makes of a test class is told as each of its tests begins.
        boolean isTestsOwn = (type.hasTests || Scopes.isOfTests(type)) && !Stacks.isOwn(looker);
        if (!type.isAnnotation && (isTestsOwn || isRunners && !Scopes.isInTest() || isForConstants(stack))) {
            return;
        }
        // The JDK keeps what it has seen for every later caller, whichever library asked first.
        boolean isShared = type.isAnnotation || !isRunners && (Stacks.isJdk(looker)
            || !Stacks.isOwn(looker) && Classes.libraryOf(looker) == null && Stacks.librariesIn(stack, false).isEmpty());
        if (part.equals("constructors") && Stacks.isJdk(looker) && !Stacks.startsWithAny(looker, DESCRIBERS)) {
            // The JDK makes an object, such as a resource bundle, and keeps it.
            Stretch.share();
        }
        String under = Stretch.numbers(Stacks.librariesIn(stack, Stacks.isOwn(looker)));
        if (TOLD.add(type.site.number + part + isShared + under)) {
            tell(type, part, under, isShared);
        }
    }

    static void tell(Type type, String part, String under, boolean isShared) {
        if (Run.isRecording) {
            Markers.mark("shown", "object", Integer.toString(type.site.number), "part", part, "under", under,
                "shared", isShared ? "1" : "");
        }
    }

    /** An enum's constants come from its {@code values}, which has a probe. */
    private static boolean isForConstants(StackTraceElement[] stack) {
        for (int at = 0; at < stack.length && at < 8; at++) {
            if (stack[at].getMethodName().equals("getEnumConstantsShared")) {
                return true;
            }
        }
        return false;
    }

    public static void showsLine() {
        if (!TOLD.contains("lines") && Stacks.isOwn(Stacks.firstBeyond(Stacks.now(), PRINTERS))) {
            TOLD.add("lines");
            Markers.mark("lines");
        }
    }
}
