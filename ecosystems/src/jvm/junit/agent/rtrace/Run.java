package rtrace;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicInteger;

/** What this JVM knows of the run that it is part of. */
public final class Run {
    /** How many test plans are executing. */
    public static final AtomicInteger PLANS = new AtomicInteger();
    /** Holds the agent and the files that go with it. rtrace keeps its path to plain letters. */
    static String folder;

    static Instrumentation instrumentation;
    static boolean isBuildTool;
    /** rtrace wants to know which code each test uses. */
    static boolean isRecording;
    /** What to ask the build tool for, in order to run this JVM's tests. Empty for Maven. */
    static String target = "";

    private static final Object STARTING = new Object();
    static volatile boolean hasTestsInBuildTool;
    private static volatile String unit;
    private static String startedIn;
    private static String root;
    private static String workingFolder;
    private static String selectionFolder;
    private static volatile Selection selection;
    private static boolean isAnnounced;

    private Run() {}

    static void findRoot() throws IOException {
        root = new String(read(folder + "/root"), StandardCharsets.UTF_8) + "/";
        workingFolder = System.getProperty("user.dir") + "/";
    }

    static String absolute(String path) {
        return path.startsWith("/") ? path : workingFolder + path;
    }

    /** CI often keeps its downloads inside the project. */
    static boolean isOwn(String path) {
        int end = root.length() - 1;
        return (path + "/").startsWith(root) && path.indexOf("/.m2/", end) < 0 && path.indexOf("/.gradle/", end) < 0;
    }

    static boolean isInsideTest() {
        String test = System.getenv("RTRACE_TEST");
        return test != null && !test.isEmpty();
    }

    static synchronized void handOver(String given) {
        selectionFolder = given;
    }

    /** Whether a loader lives as long as the JVM. */
    static boolean isLasting(ClassLoader loader) {
        ClassLoader lasting = ClassLoader.getSystemClassLoader();
        while (lasting != null && lasting != loader) {
            lasting = lasting.getParent();
        }
        return lasting == loader;
    }

    /** A selected run is watched too, for what its tests leave behind. */
    static void watchClasses() throws Exception {
        if (isRecording || selectionFolder != null && new File(selectionFolder, "slots").exists()) {
            Classes.watch(instrumentation);
        }
    }

    /**
     * Call this before a runner looks for tests. Returns whether they are this JVM's to run: Surefire
     * also looks for them in Maven's, to share them out.
     */
    static boolean startTests() {
        if (isBuildTool && !hasTestsInBuildTool) {
            return false;
        }
        synchronized (STARTING) {
            String module = System.getProperty("basedir", System.getProperty("user.dir"));
            // Maven's own JVM goes from one module to the next.
            if (unit == null || isBuildTool && !module.equals(startedIn)) {
                startedIn = module;
                unit = findUnit(module + "/");
                start();
            }
        }
        return true;
    }

    private static void start() {
        try {
            if (isBuildTool) {
                Markers.mark("tests-here");
                watchClasses();
            }
            boolean asks = selectionFolder != null && !isBuildTool && new File(selectionFolder, "asks").exists();
            String[] launch = isRecording || asks ? Launch.fields() : null;
            if (isRecording) {
                Markers.mark("launch", launch);
            }
            if (selectionFolder != null && !isInsideTest()) {
                selection = Selection.read(selectionFolder, asks ? launch : null);
            }
        } catch (Exception | LinkageError failure) {
            giveUp(failure);
        }
    }

    public static void giveUp(Throwable failure) {
        Markers.mark("gap", "message", "the Java agent failed: " + failure);
    }

    static boolean isSelecting() {
        return selectionFolder != null && !isInsideTest();
    }

    /** Null if every test runs, or none has been looked for yet. */
    public static Selection selection() {
        return selection;
    }

    /** A second word would start anew the list of tests that the exit status judges. */
    public static synchronized void announce() {
        if (!isAnnounced) {
            isAnnounced = true;
            Markers.mark("runner", "name", "junit", "exit", isBuildTool ? "" : "judges");
        }
    }

    /** Tells the build tool's JVM. Returns false if it cannot. */
    public static boolean noteSkipping() {
        try {
            return new File(folder, "left-out").createNewFile() || hasSkipped();
        } catch (IOException unwritable) {
            return false;
        }
    }

    static boolean hasSkipped() {
        return new File(folder, "left-out").exists();
    }

    /** The module's folder, from where rtrace started. Two modules may have a class of one name. */
    public static String unit() {
        return unit;
    }

    private static String findUnit(String module) {
        String start;
        try {
            start = new String(read(folder + "/start"), StandardCharsets.UTF_8) + "/";
        } catch (IOException unreadable) {
            return module;
        }
        if (start.startsWith(module)) {
            return "";
        }
        StringBuilder unit = new StringBuilder();
        while (!module.startsWith(start)) {
            start = start.substring(0, start.lastIndexOf('/', start.length() - 2) + 1);
            unit.append("../");
        }
        return unit.append(module, start.length(), module.length() - 1).toString();
    }

    static byte[] read(String path) throws IOException {
        try (InputStream stream = new FileInputStream(path)) {
            return read(stream);
        }
    }

    static byte[] read(InputStream stream) throws IOException {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        byte[] buffer = new byte[8192];
        for (int count = stream.read(buffer); count >= 0; count = stream.read(buffer)) {
            all.write(buffer, 0, count);
        }
        return all.toByteArray();
    }
}
