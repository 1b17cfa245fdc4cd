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
    static final String FOLDER = folder();

    private static final File SKIPPED = new File(FOLDER, "skipped");
    private static String selectionFolder;
    private static Selection selection;

    private Run() {}

    private static String folder() {
        String jar = Run.class.getProtectionDomain().getCodeSource().getLocation().getPath();
        return new File(jar).getParent();
    }

    static boolean isInsideTest() {
        String test = System.getenv("RTRACE_TEST");
        return test != null && !test.isEmpty();
    }

    static synchronized void handOver(String folder) {
        selectionFolder = folder;
    }

    /** Null if every test runs. */
    public static synchronized Selection selection() {
        if (selectionFolder != null && !isInsideTest()) {
            selection = Selection.read(selectionFolder);
            selectionFolder = null;
        }
        return selection;
    }

    /** Tells the build tool's JVM. Returns false if it cannot. */
    public static boolean noteSkipping() {
        try {
            return SKIPPED.createNewFile() || SKIPPED.exists();
        } catch (IOException unwritable) {
            return false;
        }
    }

    static boolean hasSkipped() {
        return SKIPPED.exists();
    }

    /** The module's folder, from where rtrace started. Two modules may have a class of one name. */
    public static String unit() {
        String module = System.getProperty("basedir", System.getProperty("user.dir")) + "/";
        String start;
        try {
            start = new String(read(FOLDER + "/start"), StandardCharsets.UTF_8) + "/";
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
