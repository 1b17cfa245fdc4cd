package rtrace;

import static rtrace.JUnit4.call;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** TestNG without the Platform: one listener, which knows TestNG's types only by reflection. */
public final class TestNg implements InvocationHandler {
    private static final String[] ROLES = {"ITestListener", "IInvokedMethodListener", "IMethodInterceptor"};

    /** The methods that have begun, by their IDs. */
    private final Map<String, Object> begun = new LinkedHashMap<>();
    private final Set<String> running = ConcurrentHashMap.newKeySet();
    /** The classes whose configuration methods have a scope. */
    private final Set<String> configured = ConcurrentHashMap.newKeySet();

    private TestNg() {}

    public static void begins(Object runner) {
        boolean isPlatforms = Arrays.stream(Stacks.now()).anyMatch(it -> it.getClassName().startsWith("org.junit."));
        if (isPlatforms || Scopes.isInTest() || Run.isInsideTest() || !Run.startTests()) {
            return;
        }
        try {
            ClassLoader loader = runner.getClass().getClassLoader();
            Class<?>[] roles = new Class<?>[ROLES.length];
            for (int at = 0; at < roles.length; at++) {
                roles[at] = Class.forName("org.testng." + ROLES[at], false, loader);
            }
            Object listener = Proxy.newProxyInstance(loader, roles, new TestNg());
            runner.getClass().getMethod("addListener", Class.forName("org.testng.ITestNGListener", false, loader)).invoke(runner, listener);
            Run.announce();
        } catch (ReflectiveOperationException | RuntimeException | LinkageError stepAside) {
            // rtrace reports a runner that does not announce itself.
        }
    }

    @Override
    public synchronized Object invoke(Object proxy, Method method, Object[] arguments) {
        try {
            switch (method.getName()) {
            case "hashCode":
                return System.identityHashCode(proxy);
            case "equals":
                return proxy == arguments[0];
            case "toString":
                return "rtrace";
            case "isEnabled":
                return true;
            case "intercept":
                return withoutSkipped((List<?>) arguments[0]);
            case "beforeInvocation":
            case "afterInvocation":
                if (arguments.length == 2 && (Boolean) call(arguments[0], "isConfigurationMethod")) {
                    configure(arguments[1], method.getName().equals("beforeInvocation"));
                }
                return null;
            case "onTestStart":
                begin(call(arguments[0], "getMethod"));
                return null;
            default:
                if (method.getName().startsWith("onTest")) {
                    String name = method.getName();
                    end(call(arguments[0], "getMethod"), name.equals("onTestSuccess") ? "passed" : name.equals("onTestSkipped") ? "skipped" : "failed");
                }
                return null;
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError failure) {
            Run.giveUp(failure);
            return method.getName().equals("intercept") ? arguments[0] : null;
        }
    }

    /** Those for one class or method count for its tests. Wider ones are on the floor. */
    private void configure(Object result, boolean begins) throws ReflectiveOperationException {
        Object method = call(result, "getMethod");
        boolean isNarrow = false;
        for (String kind : "BeforeMethod AfterMethod BeforeClass AfterClass".split(" ")) {
            isNarrow |= (Boolean) call(method, "is" + kind + "Configuration");
        }
        String owner = classOf(method);
        if (isNarrow && begins) {
            Scopes.again(Scopes.CLASS, owner, !configured.add(owner));
        } else if (isNarrow) {
            Scopes.end(Scopes.CLASS, owner, "", false);
        }
    }

    private void begin(Object method) throws ReflectiveOperationException {
        String id = idOf(method);
        if (configured.add(classOf(method))) {
            Scopes.begin(Scopes.CLASS, classOf(method));
            Scopes.end(Scopes.CLASS, classOf(method), "", false);
        }
        running.add(id + Thread.currentThread().getName());
        Scopes.begin(Scopes.TEST, id);
        Markers.mark("use", "kind", Scopes.CLASS, "id", classOf(method), "unit", Run.unit());
        Scopes.declare(classOf(method), (String) call(method, "getMethodName"));
        for (Map.Entry<String, Object> earlier : begun.entrySet()) {
            if (needs(method, earlier.getValue())) {
                Markers.mark("needs", "id", earlier.getKey(), "unit", Run.unit());
            }
        }
        begun.put(id, method);
    }

    private void end(Object method, String outcome) throws ReflectiveOperationException {
        String key = idOf(method) + Thread.currentThread().getName();
        if (!running.contains(key)) {
            begin(method);
        }
        running.remove(key);
        Scopes.end(Scopes.TEST, idOf(method), outcome, false);
    }

    private List<?> withoutSkipped(List<?> instances) throws ReflectiveOperationException {
        Selection selection = Run.selection();
        if (selection == null) {
            return instances;
        }
        List<Object> kept = new ArrayList<>();
        List<Object> others = new ArrayList<>();
        for (Object instance : instances) {
            Object method = call(instance, "getMethod");
            selection.meet(Run.unit(), idOf(method));
            (selection.runs(Run.unit(), idOf(method)) || takesPart(method) ? kept : others).add(instance);
        }
        for (int at = 0; at < kept.size(); at++) {
            Object method = call(kept.get(at), "getMethod");
            for (Object other : declaresNeeds(method) ? new ArrayList<>(others) : new ArrayList<>()) {
                if (needs(method, call(other, "getMethod")) && others.remove(other)) {
                    kept.add(other);
                }
            }
        }
        List<Object> inOrder = new ArrayList<>(instances);
        inOrder.removeAll(others);
        return others.isEmpty() || Run.noteSkipping() ? inOrder : instances;
    }

    /** A group's configuration runs only beside its tests, and other groups may rely on it. */
    private static boolean takesPart(Object method) throws ReflectiveOperationException {
        Object[] around = (Object[]) call(call(method, "getTestClass"), "getBeforeGroupsMethods");
        return around.length > 0;
    }

    private static boolean declaresNeeds(Object method) throws ReflectiveOperationException {
        return ((String[]) call(method, "getMethodsDependedUpon")).length + ((String[]) call(method, "getGroupsDependedUpon")).length > 0
            || !call(method, "getPriority").equals(0);
    }

    /** A test with a priority has a declared place in its class. */
    private static boolean needs(Object method, Object other) throws ReflectiveOperationException {
        if (!declaresNeeds(method) || idOf(method).equals(idOf(other))) {
            return false;
        }
        String name = (String) call(other, "getMethodName");
        for (String pattern : (String[]) call(method, "getMethodsDependedUpon")) {
            if (pattern.endsWith("." + name) || (classOf(other) + "." + name).matches(pattern.replace("$", "\\$"))) {
                return true;
            }
        }
        for (String pattern : (String[]) call(method, "getGroupsDependedUpon")) {
            if (Arrays.stream((String[]) call(other, "getGroups")).anyMatch(group -> group.matches(pattern))) {
                return true;
            }
        }
        return classOf(method).equals(classOf(other)) && (Integer) call(other, "getPriority") < (Integer) call(method, "getPriority");
    }

    private static String classOf(Object method) throws ReflectiveOperationException {
        Object instance = call(method, "getInstance");
        return (instance == null ? (Class<?>) call(method, "getRealClass") : instance.getClass()).getName();
    }

    private static String idOf(Object method) throws ReflectiveOperationException {
        return classOf(method) + "#" + call(method, "getMethodName");
    }
}
