package rtrace;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicInteger;

/** What this JVM knows of the run that it is part of. */
public final class Run {
    /** How many test plans are executing. */
    public static final AtomicInteger PLANS = new AtomicInteger();
    /** Holds the agent and the files that go with it. rtrace keeps its path to plain letters. */
    static String folder;

    private static String root;
    private static String workingFolder;
    private static String selectionFolder;
    private static Selection selection;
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

    /** Null if every test runs. */
    public static synchronized Selection selection() {
        if (selectionFolder != null && !isInsideTest()) {
            selection = Selection.read(selectionFolder);
            selectionFolder = null;
        }
        return selection;
    }

    /** A second word would start anew the list of tests that the exit status judges. */
    public static synchronized void announce() {
        if (!isAnnounced) {
            isAnnounced = true;
            Markers.mark("runner", "name", "junit", "exit", "judges");
        }
    }

    /** Tells the build tool's JVM. Returns false if it cannot. */
    public static boolean noteSkipping() {
        try {
            return new File(folder, "skipped").createNewFile() || hasSkipped();
        } catch (IOException unwritable) {
            return false;
        }
    }

    static boolean hasSkipped() {
        return new File(folder, "skipped").exists();
    }

    /** The module's folder, from where rtrace started. Two modules may have a class of one name. */
    public static String unit() {
        String module = System.getProperty("basedir", System.getProperty("user.dir")) + "/";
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
