package rtrace;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** The scopes that a runner opens. What has run is told before each change. */
public final class Scopes {
    public static final String TEST = "test";
    public static final String CLASS = "class";

    /** Each is a kind, an ID and a unit. */
    private static final List<String[]> OPEN = new CopyOnWriteArrayList<>();
    private static final Set<Type> OF_TESTS = ConcurrentHashMap.newKeySet();

    private Scopes() {}

    /** The test that is about to begin has just been given an object of this class, for itself alone. */
    public static void expectInstance(String className) {
        Stretch.expectInstance(className);
    }

    public static void begin(String kind, String id) {
        again(kind, id, false);
    }

    /** With {@code isAgain}, it counts for the users of the last scope of this name. */
    static synchronized void again(String kind, String id, boolean isAgain) {
        endStretch(openTests() > 0);
        OPEN.add(new String[] {kind, id, Run.unit()});
        Markers.mark("begin", "kind", kind, "id", id, "unit", Run.unit(), "again", isAgain ? "1" : "");
    }

    /** With {@code isSteady}, a skip will repeat unless something that the test used changes. */
    public static synchronized void end(String kind, String id, String outcome, boolean isSteady) {
        endStretch(openTests() > (kind.equals(TEST) ? 1 : 0));
        for (int at = OPEN.size() - 1; at >= 0; at--) {
            if (OPEN.get(at)[0].equals(kind) && OPEN.get(at)[1].equals(id)) {
                OPEN.remove(at);
                break;
            }
        }
        Markers.mark("end", "kind", kind, "id", id, "unit", Run.unit(), "outcome", outcome, "steady", isSteady ? "1" : "");
        if (kind.equals(TEST) && Run.selection() != null) {
            Run.selection().report(Run.unit(), id, outcome);
        }
    }

    private static void endStretch(boolean goesOn) {
        Stretch.end(isInTest(), goesOn);
        Reflection.forget();
        Effects.forget();
    }

    /** The open test is this method of this class. It depends on both even if it never runs. */
    public static void declare(String className, String method) {
        List<Type> types = new ArrayList<>();
        for (String name = className; !name.isEmpty(); name = name.substring(0, Math.max(0, name.lastIndexOf('$')))) {
            for (Type type : Type.named(name)) {
                types.addAll(type.family());
            }
        }
        for (Type type : types) {
            OF_TESTS.add(type);
            Reflection.tell(type, "fixtures", "", false);
            type.methodsNamed(method).forEach(Stretch::use);
        }
    }

    static boolean isOfTests(Type type) {
        return OF_TESTS.contains(type);
    }

    static boolean isInTest() {
        return openTests() > 0;
    }

    private static int openTests() {
        int count = 0;
        for (String[] scope : OPEN) {
            count += scope[0].equals(TEST) ? 1 : 0;
        }
        return count;
    }

    /** Null outside any scope. */
    static String[] innermost() {
        String[] innermost = null;
        for (String[] scope : OPEN) {
            innermost = scope;
        }
        return innermost;
    }

    public static String worse(String one, String other) {
        String worstLast = "passed skipped failed";
        return worstLast.indexOf(one) > worstLast.indexOf(other) ? one : other;
    }
}
