package rtrace;

import java.io.File;
import java.io.FileInputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.security.ProtectionDomain;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.ZipFile;

/**
 * Loaded into each JVM of a run that no test has started. It changes a few methods of JUnit, Gradle
 * and Maven's plugins as they load, and leaves alone a class that is not as it expects.
 *
 * <p>JUnit could find a listener as a service. But the JVM would then fail wherever JUnit has
 * another class loader than this agent.
 */
public final class Agent implements ClassFileTransformer {
    private static final int NEWEST_PLATFORM = 6;
    private static boolean started;

    private final boolean isBuildTool;

    private Agent(boolean isBuildTool) {
        this.isBuildTool = isBuildTool;
    }

    /** The options are a process ID, whether there is a selection, and the agent's folder. */
    public static void premain(String options, Instrumentation instrumentation) {
        try {
            String[] given = options.split(",", 3);
            // A test may hand its own JVM's options to a child.
            if (started || !given[0].equals(new File("/proc/self").getCanonicalFile().getName())) {
                return;
            }
            started = true;
            Run.folder = given[2];
            String command = System.getProperty("sun.java.command", "");
            if (runsTests(command) && given[1].equals("1")) {
                Run.handOver(Run.folder);
            }
            boolean isBuildTool = command.startsWith("org.codehaus.plexus.classworlds.")
                || command.startsWith("org.gradle.launcher.");
            instrumentation.addTransformer(new Agent(isBuildTool));
            String detail = System.getenv("RTRACE_DETAIL");
            if (detail != null) {
                Variables.watch(instrumentation, !runsTests(command));
            }
            if (runsTests(command) && ("files".equals(detail) || "functions".equals(detail))) {
                watchClasses(instrumentation);
            }
        } catch (Exception | LinkageError stepAside) {
            // rtrace reports a runner that does not announce itself.
        }
    }

    private static void watchClasses(Instrumentation instrumentation) throws Exception {
        Run.findRoot();
        Markers.mark("classes");
        // The transformer names these classes, so it must not be the one to load them.
        Class<?>[] readers = {FileInputStream.class, Files.class, ZipFile.class};
        instrumentation.addTransformer(new Classes(), true);
        instrumentation.retransformClasses(readers);
    }

    private static boolean runsTests(String command) {
        return command.contains("surefirebooter") || command.contains(".ForkedBooter")
            || command.contains("Gradle Test Executor") || command.contains("junit-platform-console")
            || command.contains("org.junit.platform.console") || command.contains(".JUnitCore");
    }

    @Override
    public byte[] transform(
        ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        // The JVM ignores whatever this method throws.
        if (name == null) {
            return null;
        }
        switch (name) {
        case "org/junit/platform/launcher/core/DefaultLauncherConfig":
            // rtrace cannot tell the reads of a build from those of tests in the same JVM.
            return isBuildTool || !seesHooks(loader) ? null : plugIntoLauncher(bytes);
        case "org/junit/platform/console/ConsoleLauncher":
            return passArguments(loader, bytes, "consoleArguments");
        case "org/gradle/launcher/GradleMain":
        case "org/gradle/wrapper/GradleWrapperMain":
            return passArguments(loader, bytes, "gradleArguments");
        case "org/gradle/internal/hash/DefaultFileHasher":
            return ToolPatches.markBefore("hash", "(Ljava/io/File;)", "check").apply(bytes);
        case "org/apache/maven/plugin/surefire/AbstractSurefireMojo":
        case "org/apache/maven/plugin/failsafe/VerifyMojo":
            return turnOff(loader, bytes, "getFailIfNoTests", "failIfNoTests");
        case "org/jacoco/maven/CheckMojo":
            return turnOff(loader, bytes, "executeMojo", "haltOnFailure");
        default:
            return null;
        }
    }

    static boolean knowsPlatform(String version) {
        String major = version == null ? "" : version.split("\\.", 2)[0];
        return !major.matches("[0-9]{1,9}") || Integer.parseInt(major) <= NEWEST_PLATFORM;
    }

    private static byte[] plugIntoLauncher(byte[] bytes) {
        Map<String, String> hooks = new HashMap<>();
        hooks.put("getAdditionalTestExecutionListeners", "listeners");
        hooks.put("getAdditionalPostDiscoveryFilters", "filters");
        hooks.put("getAdditionalLauncherDiscoveryListeners", "discoveryListeners");
        return ToolPatches.passResults(hooks).apply(bytes);
    }

    private static byte[] passArguments(ClassLoader loader, byte[] bytes, String hook) {
        return loader == ClassLoader.getSystemClassLoader() ? ToolPatches.passArguments(hook).apply(bytes) : null;
    }

    private static byte[] turnOff(ClassLoader loader, byte[] bytes, String method, String field) {
        return seesHooks(loader) ? ToolPatches.turnOff(method, field).apply(bytes) : null;
    }

    static boolean seesHooks(ClassLoader loader) {
        try {
            return Class.forName(Hooks.class.getName(), false, loader) == Hooks.class;
        } catch (ClassNotFoundException | LinkageError isolated) {
            return false;
        }
    }
}
