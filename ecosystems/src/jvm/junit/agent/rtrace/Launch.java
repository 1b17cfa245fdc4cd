package rtrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** All that a build has decided about this JVM: its class path, its options and its variables. */
final class Launch {
    private static final String[] PATHS = {"surefire.test.class.path", "jdk.module.path", "java.class.path"};
    /** These differ from run to run, or only say which tests to run and how to report them. */
    private static final Pattern PASSING_PROPERTIES = Pattern.compile(
        "java\\.class\\.path|jdk\\.module\\..*|sun\\.java\\.command|sun\\.boot\\.class\\.path|os\\.version|user\\.(name|timezone)"
        + "|surefire\\.(real|test)\\.class\\.path|(surefire|failsafe)\\.(failIf|includes|excludes|forkNumber).*|localRepository"
        + "|test|it\\.test|groups|excludedGroups|failIfNoTests|trimStackTrace|style\\.color|maven\\.test\\.failure\\.ignore"
        + "|git\\.(branch|build|closest|commit|dirty|local|remote|tags?|total)\\b.*"
        + "|env\\..*|jansi\\..*|org\\.slf4j\\.simpleLogger\\..*|org\\.gradle\\.(test\\.worker|internal\\..*)|rtrace\\..*");
    private static final Pattern PASSING_SETTINGS = Pattern.compile(
        "(tc\\.|classPathUrl\\.|includes|excludes|specificTest|mainCliOptions|forkTestSet|groups|excludedgroups).*"
        + "|requestedTest|forkNumber|pluginPid|forkNodeConnectionString|runStatisticsFile|runOrderRandomSeed"
        + "|preferTestsFromInStream|failIfNoTests|isTrimStackTrace|failFastCount");
    private static final Pattern PASSING_VARIABLES = Pattern.compile(
        "_|SHLVL|PWD|OLDPWD|LD_PRELOAD|LD_LIBRARY_PATH|PYTHONPATH|NODE_OPTIONS|GOFLAGS|BASH_ENV|RUSTDOC|CARGO_TARGET_.*"
        + "|RTRACE_.*|MAVEN_CMD_LINE_ARGS|GRADLE_OPTS|JAVA_MAIN_CLASS_.*");

    private static final Set<String> SETTINGS = new TreeSet<>();

    private Launch() {}

    /** Surefire hands its settings over in a file, which it soon deletes. */
    static void readSettings(String command) {
        String[] words = command.split(" ");
        for (int at = 1; at + 2 < words.length; at++) {
            if (words[at + 1].contains("-jvmRun")) {
                try {
                    Properties settings = new Properties();
                    settings.load(new ByteArrayInputStream(Run.read(words[at] + "/" + words[at + 2])));
                    add(settings, PASSING_SETTINGS, SETTINGS);
                } catch (IOException | RuntimeException unreadable) {
                    SETTINGS.add("unknown " + System.nanoTime());
                }
            }
        }
    }

    /** The fields of the marker. */
    static String[] fields() {
        Set<String> options = new TreeSet<>(SETTINGS);
        add(System.getProperties(), PASSING_PROPERTIES, options);
        List<String> all = new ArrayList<>(options);
        Set<String> variables = new TreeSet<>();
        try {
            for (String option : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
                boolean isPath = option.startsWith("--module-path") || option.startsWith("--add-opens") && option.contains("=ALL-UNNAMED") && isForTests(option);
                if (!option.startsWith("-D") && !option.contains(Run.folder) && !isPath) {
                    all.add(option);
                }
            }
            // To go through the JDK's own map would count as reading every variable.
            for (String variable : new String(Run.read("/proc/self/environ"), UTF_8).split("\0")) {
                if (!PASSING_VARIABLES.matcher(variable.split("=", 2)[0]).matches()) {
                    variables.add(variable);
                }
            }
        } catch (IOException | LinkageError unknown) {
            all.add("unknown " + System.nanoTime());
        }
        return new String[] {
            "unit", Run.unit(), "target", Run.target, "places", String.join("\0", places()),
            "options", String.join("\0", all), "variables", String.join("\0", variables),
        };
    }

    /** Surefire opens each package that has a test to run. */
    private static boolean isForTests(String option) {
        return !option.contains("=java.") && !option.contains("=jdk.");
    }

    private static void add(Properties properties, Pattern passing, Set<String> options) {
        for (Map.Entry<Object, Object> it : new ArrayList<>(properties.entrySet())) {
            if (it.getKey() instanceof String && it.getValue() instanceof String && !passing.matcher((String) it.getKey()).matches()) {
                options.add(it.getKey() + "=" + it.getValue());
            }
        }
    }

    private static Set<String> places() {
        List<String> paths = new ArrayList<>();
        for (ClassLoader loader = Thread.currentThread().getContextClassLoader(); loader != null; loader = loader.getParent()) {
            boolean isOwn = loader instanceof URLClassLoader && !Run.isLasting(loader);
            for (URL url : isOwn ? ((URLClassLoader) loader).getURLs() : new URL[0]) {
                try {
                    paths.add(new File(url.toURI()).getPath());
                } catch (URISyntaxException | IllegalArgumentException noFile) {
                    paths.add(url.getPath());
                }
            }
        }
        // A loader asks its parent first.
        for (int at = Run.isBuildTool ? -1 : PATHS.length - 1; at >= 0; at--) {
            paths.addAll(0, java.util.Arrays.asList(System.getProperty(PATHS[at], "").split(":")));
        }
        Set<String> places = new LinkedHashSet<>();
        for (String path : paths) {
            if (!path.isEmpty() && !path.contains("/surefirebooter") && !path.endsWith("/gradle-worker.jar")) {
                places.add(Run.absolute(path));
            }
        }
        return places;
    }
}
