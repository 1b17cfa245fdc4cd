package rtrace;

import java.io.FileInputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.security.ProtectionDomain;
import java.util.zip.ZipFile;

/**
 * Loaded into every JVM of a run. It wraps a few methods of JUnit, Gradle and Surefire as they
 * load, and leaves alone a class that is not as it expects.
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

    public static void premain(String folder, Instrumentation instrumentation) {
        // An rtrace further out has named an agent too.
        if (started) {
            return;
        }
        started = true;
        Run.folder = folder;
        try {
            String command = System.getProperty("sun.java.command", "");
            if (runsTests(command)) {
                Run.handOver(Environment.withdraw());
            }
            boolean isBuildTool = command.startsWith("org.codehaus.plexus.classworlds.")
                || command.startsWith("org.gradle.launcher.");
            instrumentation.addTransformer(new Agent(isBuildTool));
            String detail = runsTests(command) ? System.getenv("RTRACE_DETAIL") : null;
            if ("files".equals(detail) || "functions".equals(detail)) {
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
        // A redefinition may not add methods. The JVM ignores whatever this method throws.
        if (name == null || redefined != null) {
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
            return new ClassPatch(bytes).markBefore("hash", "(Ljava/io/File;)", "check").toBytes();
        case "org/apache/maven/plugin/surefire/AbstractSurefireMojo":
        case "org/apache/maven/plugin/failsafe/VerifyMojo":
            return seesHooks(loader)
                ? new ClassPatch(bytes).passResult("getFailIfNoTests", "failIfNoTests").toBytes()
                : null;
        default:
            return null;
        }
    }

    static boolean knowsPlatform(String version) {
        String major = version == null ? "" : version.split("\\.", 2)[0];
        return !major.matches("[0-9]{1,9}") || Integer.parseInt(major) <= NEWEST_PLATFORM;
    }

    private static byte[] plugIntoLauncher(byte[] bytes) {
        return new ClassPatch(bytes)
            .passResult("getAdditionalTestExecutionListeners", "listeners")
            .passResult("getAdditionalPostDiscoveryFilters", "filters")
            .passResult("getAdditionalLauncherDiscoveryListeners", "discoveryListeners")
            .toBytes();
    }

    private static byte[] passArguments(ClassLoader loader, byte[] bytes, String hook) {
        return loader == ClassLoader.getSystemClassLoader()
            ? new ClassPatch(bytes).passArguments(hook).toBytes()
            : null;
    }

    static boolean seesHooks(ClassLoader loader) {
        try {
            return Class.forName(Hooks.class.getName(), false, loader) == Hooks.class;
        } catch (ClassNotFoundException | LinkageError isolated) {
            return false;
        }
    }
}
