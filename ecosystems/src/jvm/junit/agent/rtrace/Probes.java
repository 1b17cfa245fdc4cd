package rtrace;

import java.io.File;
import java.util.BitSet;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** What the patched methods call. */
public final class Probes {
    /** Whether rtrace knows that a class has run for the tests that are running now. */
    private static final boolean[] TOLD = new boolean[1 << 20];
    /** Those that it knows of only for these tests. */
    private static final BitSet PASSING = new BitSet();
    private static int count;

    private Probes() {}

    /** A class beyond the last number fails its transformer, and so stays whole. */
    static synchronized int number(String name) {
        TOLD[count] = false;
        Stacks.OWN.add(name);
        return count++;
    }

    public static void runs(int number) {
        if (!TOLD[number]) {
            tell(number);
        }
    }

    /** What runs next works for the initialiser, even if this test has run it already. */
    public static void initialises(int number) {
        forget();
        runs(number);
    }

    /** Call this after each scope begins or ends. */
    public static synchronized void forget() {
        for (int number = PASSING.nextSetBit(0); number >= 0; number = PASSING.nextSetBit(number + 1)) {
            TOLD[number] = false;
        }
        PASSING.clear();
    }

    private static synchronized void tell(int number) {
        // A security manager of the project's would come back here.
        TOLD[number] = true;
        boolean isTold = false;
        try {
            boolean isShared = Stacks.mayKeep(new Throwable().getStackTrace());
            PASSING.set(number, !isShared);
            Markers.mark("called", "object", Integer.toString(number), "shared", isShared ? "1" : "");
            isTold = true;
        } finally {
            TOLD[number] = isTold;
        }
    }

    public static void opens(File archive) {
        String path = archive == null ? "" : Run.absolute(archive.getPath());
        if (Run.isOwn(path)) {
            Markers.mark("archive", "file", path);
        }
    }

    public static void reads(ZipFile archive, ZipEntry entry) {
        String path = Run.absolute(archive.getName());
        if (entry != null && Run.isOwn(path)) {
            Markers.mark("entry", "from", path, "entry", entry.getName(), "alone", isAlone(entry.getName()) ? "1" : "");
        }
    }

    public static void opensData(Object file) {
        // A path of another file system has another class.
        boolean isOnDisk = file instanceof File || file != null && file.getClass().getName().startsWith("sun.nio.fs.");
        String path = isOnDisk ? Run.absolute(file.toString()) : "";
        if (Run.isOwn(path) && isAlone(path)) {
            Markers.mark("alone", "file", path);
        }
    }

    private static boolean isAlone(String name) {
        return !name.endsWith(".class") && !Stacks.mayKeepData(new Throwable().getStackTrace());
    }
}
