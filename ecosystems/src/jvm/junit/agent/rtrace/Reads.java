package rtrace;

import java.io.File;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** What the JDK calls as it is about to read a file. A read that nothing is said of is on the floor. */
public final class Reads {
    /** These read a class file for its annotations and members alone. */
    private static final String[] SCANNERS = {
        "org.springframework.core.type.classreading.", "org.hibernate.boot.archive.", "org.springframework.asm.",
    };

    private Reads() {}

    public static void opens(File archive) {
        String path = archive == null ? "" : Run.absolute(archive.getPath());
        if (Run.isOwn(path)) {
            Markers.mark("archive", "file", path);
        }
    }

    public static void reads(ZipFile archive, ZipEntry entry) {
        String path = Run.absolute(archive.getName());
        if (entry != null && Run.isOwn(path)) {
            tell(entry.getName(), "entry", "from", path, "entry", entry.getName());
        } else if (entry != null && !entry.getName().endsWith(".class") && !entry.getName().startsWith("META-INF/MANIFEST")) {
            Markers.mark("library-entry", "file", path, "entry", entry.getName());
        }
    }

    public static void opensData(Object file) {
        // A path of another file system has another class.
        boolean isOnDisk = file instanceof File || file != null && file.getClass().getName().startsWith("sun.nio.fs.");
        String path = isOnDisk ? Run.absolute(file.toString()) : "";
        if (Run.isOwn(path)) {
            tell(path, "alone", "file", path);
        }
    }

    private static void tell(String name, String verb, String... fields) {
        StackTraceElement[] stack = Stacks.now();
        String reader = Stacks.reader(stack);
        boolean isClass = name.endsWith(".class");
        boolean isScanned = isClass && isScanning(stack);
        boolean isAlone = isScanned || !isClass && (Stacks.isOwn(reader) || Classes.libraryOf(reader) != null);
        if (isAlone || verb.equals("entry")) {
            List<Site> keepers = Stacks.librariesIn(stack, Stacks.isOwn(reader));
            String[] all = java.util.Arrays.copyOf(fields, fields.length + 6);
            String[] more = {"alone", isAlone ? "1" : "", "scanned", isScanned ? "1" : "", "under", Stretch.numbers(keepers)};
            System.arraycopy(more, 0, all, fields.length, more.length);
            Markers.mark(verb, all);
        }
    }

    private static boolean isScanning(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            if (frame.getMethodName().equals("loadClass") || frame.getMethodName().equals("findClass")) {
                return false;
            } else if (Stacks.startsWithAny(frame.getClassName(), SCANNERS)) {
                return true;
            }
        }
        return false;
    }
}
