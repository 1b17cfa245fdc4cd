package rtrace;

import java.lang.annotation.Annotation;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** JUnit 4 without the Platform. Its classes are known only by reflection, since the agent's loader lacks them. */
public final class JUnit4 {
    /** The outcome so far of each running test. */
    private static final Map<String, String> RUNNING = new ConcurrentHashMap<>();
    /** On each thread, the IDs of the runners that are at work. It is empty for one that a test has started. */
    private static final ThreadLocal<List<String>> RUNNERS = ThreadLocal.withInitial(ArrayList::new);
    /** The notifier of the outermost run. */
    private static final ThreadLocal<Object> NOTIFIER = new ThreadLocal<>();

    private JUnit4() {}

    private static boolean isOthers() {
        return Run.isInsideTest() || Run.PLANS.get() > 0 || !Run.startTests();
    }

    /** A runner is about to run its children. */
    public static void begins(Object runner) {
        String id = "";
        try {
            if (!isOthers() && NOTIFIER.get() == null) {
                Run.announce();
                id = (String) call(call(runner, "getDescription"), "getDisplayName");
                skip(runner);
                Scopes.begin(Scopes.CLASS, id);
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError failure) {
            Run.giveUp(failure);
        }
        RUNNERS.get().add(id);
    }

    public static void ends() {
        List<String> runners = RUNNERS.get();
        String id = runners.isEmpty() ? "" : runners.remove(runners.size() - 1);
        if (!id.isEmpty()) {
            Scopes.end(Scopes.CLASS, id, "", false);
        }
    }

    /** {@code subject} is a description, or a failure that has one. */
    public static void fires(Object notifier, Object subject, String event) {
        // A test may run tests of its own, with another notifier.
        if (isOthers() || NOTIFIER.get() != null && NOTIFIER.get() != notifier) {
            return;
        }
        try {
            Run.announce();
            Object description = event.endsWith("Failure") || event.endsWith("Failed") ? call(subject, "getDescription") : subject;
            String id = idOf(description);
            if (event.equals("fireTestStarted")) {
                NOTIFIER.set(notifier);
                RUNNING.put(id, "passed");
                begin(description, id);
            } else if (event.equals("fireTestFinished")) {
                NOTIFIER.remove();
                String outcome = RUNNING.remove(id);
                if (outcome != null) {
                    Scopes.end(Scopes.TEST, id, outcome, false);
                }
            } else {
                String outcome = event.equals("fireTestFailure") ? "failed" : "skipped";
                if (RUNNING.computeIfPresent(id, (key, known) -> Scopes.worse(known, outcome)) == null) {
                    settle(description, outcome, event.equals("fireTestIgnored"));
                }
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError failure) {
            Run.giveUp(failure);
        }
    }

    private static void begin(Object description, String id) throws ReflectiveOperationException {
        Scopes.expectInstance((String) call(description, "getClassName"));
        Scopes.begin(Scopes.TEST, id);
        String method = (String) call(description, "getMethodName");
        Scopes.declare((String) call(description, "getClassName"), method == null ? "" : method.split("[\\[(]", 2)[0]);
    }

    /** After a failed {@code @BeforeClass} or {@code @AfterClass}, only the class has an outcome. */
    private static void settle(Object description, String outcome, boolean isIgnored) throws ReflectiveOperationException {
        Collection<?> children = (Collection<?>) call(description, "getChildren");
        if (children.isEmpty()) {
            String id = idOf(description);
            begin(description, id);
            Scopes.end(Scopes.TEST, id, outcome, isIgnored && has(description, "org.junit.Ignore"));
        }
        for (Object child : children) {
            settle(child, outcome, false);
        }
    }

    private static String idOf(Object description) throws ReflectiveOperationException {
        Object method = call(description, "getMethodName");
        return call(description, "getClassName") + (method == null ? "" : "#" + method);
    }

    private static boolean has(Object description, String annotation) throws ReflectiveOperationException {
        for (Object it : (Collection<?>) call(description, "getAnnotations")) {
            if (((Annotation) it).annotationType().getName().equals(annotation)) {
                return true;
            }
        }
        return false;
    }

    /** The user's own filters have been applied by now. */
    private static void skip(Object runner) throws ReflectiveOperationException {
        Selection selection = Run.selection();
        Class<?> base = runner.getClass();
        while (!base.getName().equals("org.junit.runners.ParentRunner")) {
            base = base.getSuperclass();
        }
        Field field = selection == null ? null : childrenOf(base);
        if (field == null) {
            return;
        }
        Method describe = base.getDeclaredMethod("describeChild", Object.class);
        describe.setAccessible(true);
        List<Object> children = new ArrayList<>((Collection<?>) field.get(runner));
        List<Object> kept = new ArrayList<>();
        for (Object child : children) {
            Object description = describe.invoke(runner, child);
            boolean isTest = (Boolean) call(description, "isTest") && call(description, "getMethodName") != null;
            if (isTest) {
                selection.meet(Run.unit(), idOf(description));
            }
            if (!isTest || selection.runs(Run.unit(), idOf(description))) {
                kept.add(child);
            }
        }
        Object own = call(runner, "getDescription");
        // Tests that are put in order usually build on each other.
        boolean runsWhole = !kept.isEmpty() && (has(own, "org.junit.FixMethodOrder") || has(own, "org.junit.runner.OrderWith"));
        if (kept.size() < children.size() && !runsWhole && Run.noteSkipping()) {
            field.set(runner, Collections.unmodifiableList(kept));
        }
    }

    private static Field childrenOf(Class<?> base) {
        for (Field field : base.getDeclaredFields()) {
            if (field.getName().equals("filteredChildren") || field.getName().equals("fFilteredChildren")) {
                field.setAccessible(true);
                return field;
            }
        }
        return null;
    }

    static Object call(Object target, String method) throws ReflectiveOperationException {
        Method found = target.getClass().getMethod(method);
        found.setAccessible(true);
        return found.invoke(target);
    }
}
