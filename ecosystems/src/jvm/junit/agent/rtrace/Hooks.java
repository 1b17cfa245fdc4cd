package rtrace;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;

/** What the wrapped methods call. */
public final class Hooks {
    private Hooks() {}

    public static Object listeners(Object theirs, Object config) {
        return with("Listener", theirs, config);
    }

    public static Object filters(Object theirs, Object config) {
        return Run.isSelecting() ? with("Filter", theirs, config) : theirs;
    }

    public static Object discoveryListeners(Object theirs, Object config) {
        return with("Discovery", theirs, config);
    }

    /** Surefire is about to run tests in Maven's own JVM. */
    public static void testsInBuildTool() {
        Run.hasTestsInBuildTool = true;
    }

    /** That tests were skipped is no failure. */
    public static void turnOff(Object mojo, String name) {
        Class<?> type = Run.hasSkipped() ? mojo.getClass() : null;
        for (; type != null; type = type.getSuperclass()) {
            try {
                Field field = type.getDeclaredField(name);
                field.setAccessible(true);
                field.set(mojo, Boolean.FALSE);
            } catch (ReflectiveOperationException | RuntimeException elsewhere) {
                // A class further up may have it.
            }
        }
    }

    public static String[] consoleArguments(String[] theirs) {
        List<String> arguments = new ArrayList<>(Arrays.asList(theirs));
        if (Run.isSelecting()) {
            arguments.remove("--fail-if-no-tests");
        }
        return arguments.toArray(new String[0]);
    }

    /** Gradle takes an init script only as an argument, or from the user's own folders. */
    public static String[] gradleArguments(String[] theirs) {
        List<String> arguments = new ArrayList<>(Arrays.asList(theirs));
        boolean isAboutDaemons = arguments.contains("--stop") || arguments.contains("--status")
            || arguments.contains("--foreground");
        if (isAboutDaemons || Run.isInsideTest()) {
            return theirs;
        }
        arguments.removeAll(Arrays.asList("--daemon", "--no-daemon"));
        arguments.addAll(0, Arrays.asList("--no-daemon", "--init-script", Run.folder + "/init.gradle"));
        return arguments.toArray(new String[0]);
    }

    private static Object with(String plugin, Object theirs, Object config) {
        try {
            // A launcher that a test starts belongs to that test.
            if (Run.isInsideTest() || Run.PLANS.get() > 0 || Scopes.isInTest() || !Run.startTests()
                || !Agent.knowsPlatform(config.getClass().getPackage().getImplementationVersion())) {
                return theirs;
            }
            List<Object> all = new ArrayList<>((Collection<?>) theirs);
            ClassLoader loader = new PlatformLoader(config.getClass().getClassLoader());
            all.add(loader.loadClass(PlatformLoader.PACKAGE + plugin).getConstructor().newInstance());
            return all;
        } catch (Exception | LinkageError stepAside) {
            return theirs;
        }
    }

    /** Loads the classes that use JUnit's, beside whichever copy of JUnit asked. */
    private static final class PlatformLoader extends ClassLoader {
        static final String PACKAGE = "rtrace.platform.";

        PlatformLoader(ClassLoader junit) {
            super(junit);
        }

        @Override
        protected synchronized Class<?> loadClass(String name, boolean resolve)
            throws ClassNotFoundException {
            if (!name.startsWith(PACKAGE)) {
                return super.loadClass(name, resolve);
            }
            Class<?> loaded = findLoadedClass(name);
            if (loaded != null) {
                return loaded;
            }
            String entry = "/hidden/" + name.replace('.', '/') + ".class";
            try (InputStream stream = Hooks.class.getResourceAsStream(entry)) {
                if (stream == null) {
                    throw new ClassNotFoundException(name);
                }
                byte[] bytes = Run.read(stream);
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException unreadable) {
                throw new ClassNotFoundException(name, unreadable);
            }
        }
    }
}
