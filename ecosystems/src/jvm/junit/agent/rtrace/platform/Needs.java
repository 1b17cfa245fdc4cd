package rtrace.platform;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.platform.engine.UniqueId;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import rtrace.Markers;

/** Reports which of the tests before it a test has declared that it needs. */
final class Needs {
    private final TestPlan plan;
    private final String unit;
    private final Map<TestIdentifier, Boolean> numbersItsTests = new HashMap<>();
    private final Map<TestIdentifier, Boolean> hasPlace = new HashMap<>();
    /** The latest test of each class whose tests have places. */
    private final Map<TestIdentifier, TestIdentifier> latest = new HashMap<>();
    /** For each container, its classes that have a place, and for each of those its tests. */
    private final Map<TestIdentifier, List<TestIdentifier>> placed = new HashMap<>();
    private final Map<TestIdentifier, List<TestIdentifier>> testsOfPlaced = new HashMap<>();
    private final List<TestIdentifier> ofTestNg = new ArrayList<>();

    Needs(TestPlan plan, String unit) {
        this.plan = plan;
        this.unit = unit;
    }

    /** Call this as each test begins. */
    void report(TestIdentifier test) {
        Set<TestIdentifier> needed = new LinkedHashSet<>();
        for (TestIdentifier above = parent(test); above != null; above = parent(above)) {
            if (numbersItsTests.computeIfAbsent(above, it -> Sequences.numbersItsTests(it.getSource()))) {
                needed.add(latest.put(above, test));
            }
            if (hasPlace.computeIfAbsent(above, it -> Sequences.hasPlace(it.getSource()))) {
                needed.addAll(testsBefore(above, test));
            }
        }
        if (Names.engine(UniqueId.parse(test.getUniqueId())).equals("testng") && method(test) != null) {
            needed.addAll(declaredToTestNg(test));
            ofTestNg.add(test);
        }
        needed.remove(null);
        needed.forEach(it -> Markers.mark("needs", "id", Names.of(UniqueId.parse(it.getUniqueId())), "unit", unit));
    }

    private TestIdentifier parent(TestIdentifier node) {
        return plan.getParent(node).orElse(null);
    }

    /** Those of the class in the place before. They need the ones before them in turn. */
    private List<TestIdentifier> testsBefore(TestIdentifier type, TestIdentifier test) {
        List<TestIdentifier> classes = placed.computeIfAbsent(parent(type), it -> new ArrayList<>());
        if (!testsOfPlaced.containsKey(type)) {
            classes.add(type);
        }
        testsOfPlaced.computeIfAbsent(type, it -> new ArrayList<>()).add(test);
        int place = classes.lastIndexOf(type);
        return place == 0 ? new ArrayList<>() : testsOfPlaced.get(classes.get(place - 1));
    }

    private List<TestIdentifier> declaredToTestNg(TestIdentifier test) {
        List<TestIdentifier> needed = new ArrayList<>();
        for (String pattern : declared(method(test), "dependsOnMethods")) {
            String whole = pattern.contains(".") ? pattern.replace("$", "\\$") : ".*\\." + pattern;
            ofTestNg.stream()
                .filter(it -> (method(it).getClassName() + "." + method(it).getMethodName()).matches(whole))
                .filter(it -> pattern.contains(".") || method(it).getClassName().equals(method(test).getClassName()))
                .forEach(needed::add);
        }
        for (String pattern : declared(method(test), "dependsOnGroups")) {
            ofTestNg.stream()
                .filter(it -> it.getTags().stream().anyMatch(group -> group.getName().matches(pattern)))
                .forEach(needed::add);
        }
        return needed;
    }

    private static MethodSource method(TestIdentifier test) {
        return test.getSource().filter(MethodSource.class::isInstance).map(MethodSource.class::cast).orElse(null);
    }

    /** An attribute of TestNG's annotation, on the method and on its class. */
    private static List<String> declared(MethodSource source, String attribute) {
        List<Annotation> annotations = new ArrayList<>(Arrays.asList(source.getJavaClass().getAnnotations()));
        for (Method method : source.getJavaClass().getMethods()) {
            if (method.getName().equals(source.getMethodName())) {
                annotations.addAll(Arrays.asList(method.getAnnotations()));
            }
        }
        List<String> values = new ArrayList<>();
        for (Annotation annotation : annotations) {
            try {
                if (annotation.annotationType().getName().equals("org.testng.annotations.Test")) {
                    values.addAll(Arrays.asList((String[]) annotation.annotationType().getMethod(attribute).invoke(annotation)));
                }
            } catch (ReflectiveOperationException unknown) {
                throw new IllegalStateException(unknown);
            }
        }
        return values;
    }
}
