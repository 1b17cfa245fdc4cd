package rtrace.platform;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;

/** What a project has declared of its tests' order. Tests that are put in order usually build on each other. */
final class Sequences {
    private static final String PLACE = "org.junit.jupiter.api.Order";
    private static final String INSTANCE = "org.junit.jupiter.api.TestInstance";
    private static final String[] ORDERERS = {
        "org.junit.jupiter.api.TestMethodOrder", "org.junit.jupiter.api.TestClassOrder",
        "org.junit.FixMethodOrder", "org.junit.runner.OrderWith",
    };

    private Sequences() {}

    /** Whether this is a class whose methods or nested classes run in an order of its own. */
    static boolean ordersItsTests(Optional<TestSource> source) {
        return numbersItsTests(source)
            || familyOf(source).stream().anyMatch(type -> holds(type.getDeclaredAnnotations(), new HashSet<>(), ORDERERS));
    }

    /** Whether its methods have declared places. The orderer for those may come from the configuration. */
    static boolean numbersItsTests(Optional<TestSource> source) {
        for (Class<?> type : familyOf(source)) {
            for (Method method : type.getDeclaredMethods()) {
                if (holds(method.getDeclaredAnnotations(), new HashSet<>(), PLACE)) {
                    return true;
                }
            }
        }
        return false;
    }

    /** Whether this is a class with a declared place among the others. */
    static boolean hasPlace(Optional<TestSource> source) {
        return familyOf(source).stream().anyMatch(type -> holds(type.getDeclaredAnnotations(), new HashSet<>(), PLACE));
    }

    /** Whether an annotation with no condition keeps this class or method from running. */
    static boolean isDisabled(Optional<TestSource> source) {
        TestSource it = source.orElse(null);
        try {
            Annotation[] annotations = it instanceof MethodSource ? ((MethodSource) it).getJavaMethod().getAnnotations()
                : it instanceof ClassSource ? ((ClassSource) it).getJavaClass().getAnnotations() : new Annotation[0];
            return holds(annotations, new HashSet<>(), "org.junit.jupiter.api.Disabled", "org.junit.Ignore");
        } catch (RuntimeException | LinkageError noSuchMethod) {
            return false;
        }
    }

    /** Whether the tests of this class may share one object of it. */
    static boolean sharesInstance(Optional<TestSource> source) {
        return familyOf(source).stream().anyMatch(type -> holds(type.getDeclaredAnnotations(), new HashSet<>(), INSTANCE));
    }

    private static Set<Class<?>> familyOf(Optional<TestSource> source) {
        Set<Class<?>> family = new HashSet<>();
        if (source.orElse(null) instanceof ClassSource) {
            try {
                add(((ClassSource) source.get()).getJavaClass(), family);
            } catch (RuntimeException noSuchClass) {
                // An engine may name a class that it only generates later.
            }
        }
        return family;
    }

    private static void add(Class<?> type, Set<Class<?>> family) {
        if (type != null && type != Object.class && family.add(type)) {
            add(type.getSuperclass(), family);
            Arrays.stream(type.getInterfaces()).forEach(above -> add(above, family));
        }
    }

    /** A project's own annotation may stand for JUnit's. */
    private static boolean holds(Annotation[] annotations, Set<Class<?>> seen, String... names) {
        for (Annotation annotation : annotations) {
            Class<?> type = annotation.annotationType();
            boolean mayStandIn = !type.getName().startsWith("java.") && !type.getName().startsWith("org.junit.");
            if (Arrays.asList(names).contains(type.getName())
                || mayStandIn && seen.add(type) && holds(type.getDeclaredAnnotations(), seen, names)) {
                return true;
            }
        }
        return false;
    }
}
