package rtrace;

import java.io.File;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.HashMap;
import java.util.Map;

/**
 * Loaded into each JVM of a run that no test has started. It changes a few methods of JUnit, Gradle
 * and Maven's plugins as they load, and leaves alone a class that is not as it expects.
 *
 * <p>JUnit could find a listener as a service. But the JVM would then fail wherever JUnit has
 * another class loader than this agent.
 */
public final class Agent implements ClassFileTransformer {
    private static final int NEWEST_PLATFORM = 6;
    /** The init script says in this property which task of Gradle's runs the tests. */
    private static final String TARGET = "rtrace.target";
    private static boolean started;

    private Agent() {}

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
            String detail = System.getenv("RTRACE_DETAIL");
            Run.isBuildTool = command.startsWith("org.codehaus.plexus.classworlds.")
                || command.startsWith("org.gradle.launcher.") || command.startsWith("org.apache.maven.wrapper.");
            Run.isRecording = "files".equals(detail) || "functions".equals(detail);
            Run.instrumentation = instrumentation;
            if ((runsTests(command) || Run.isBuildTool) && given[1].equals("1")) {
                Run.handOver(Run.folder);
            }
            instrumentation.addTransformer(new Agent());
            if (detail != null) {
                Variables.watch(instrumentation, !runsTests(command));
            }
            if (runsTests(command)) {
                Run.target = String.valueOf(System.getProperties().getOrDefault(TARGET, ""));
                System.clearProperty(TARGET);
                Launch.readSettings(command);
                Run.watchClasses();
            }
        } catch (Exception | LinkageError stepAside) {
            // rtrace reports a runner that does not announce itself.
        }
    }

    private static boolean runsTests(String command) {
        return command.contains("surefirebooter") || command.contains(".ForkedBooter")
            || command.contains("Gradle Test Executor") || command.contains("junit-platform-console")
            || command.contains("org.junit.platform.console") || command.contains(".JUnitCore")
            || command.contains("org.testng.TestNG");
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
            return seesHooks(loader) ? plugIntoLauncher(bytes) : null;
        case "org/junit/runner/notification/RunNotifier":
            return seesHooks(loader) ? ToolPatches.tellOfEvents().apply(bytes) : null;
        case "org/junit/runners/ParentRunner":
            return seesHooks(loader) ? ToolPatches.aroundRun("rtrace/JUnit4", "(Lorg/junit/runner/notification/RunNotifier;)", true).apply(bytes) : null;
        case "org/testng/TestNG":
            return seesHooks(loader) ? ToolPatches.aroundRun("rtrace/TestNg", "()", false).apply(bytes) : null;
        case "org/apache/maven/plugin/surefire/InPluginVMSurefireStarter":
            return seesHooks(loader) ? ToolPatches.callBefore("runSuitesInProcess", "testsInBuildTool").apply(bytes) : null;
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
