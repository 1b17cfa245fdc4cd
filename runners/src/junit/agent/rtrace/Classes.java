package rtrace;

import java.io.File;
import java.io.FileInputStream;
import java.lang.instrument.ClassFileTransformer;
import java.net.URI;
import java.nio.file.Files;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.ZipFile;

/**
 * Makes the project's classes say when they run, and the JDK which files and entries it reads.
 *
 * <p>This is a transformer that can retransform, since those come last. A coverage agent knows a
 * class by its bytes, and must see them unchanged.
 */
final class Classes implements ClassFileTransformer {
    private static final String PROBES = "rtrace/Probes";

    /** By the file of a folder or JAR and the class's name. A mock library has classes done again. */
    private final Map<String, Integer> numbers = new ConcurrentHashMap<>();
    private final Set<String> tests = ConcurrentHashMap.newKeySet();

    @Override
    public byte[] transform(
        ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        if (redefined == ZipFile.class) {
            return watchArchives(bytes);
        }
        if (redefined == FileInputStream.class || redefined == Files.class) {
            return watchData(bytes);
        }
        CodeSource source = domain == null ? null : domain.getCodeSource();
        if (name == null || source == null || source.getLocation() == null) {
            return null;
        }
        String place = source.getLocation().toString();
        boolean isLibrary = !place.endsWith("/") && Stacks.isKnown(name.replace('/', '.'));
        if (isLibrary || !place.startsWith("file:") || !Run.isOwn(place = new File(URI.create(place)).getPath()) || !Agent.seesHooks(loader)) {
            return null;
        }
        String key = place + '/' + name + ".class";
        Integer known = numbers.get(key);
        int number = known == null ? Probes.number(name.replace('/', '.')) : known;
        numbers.put(key, number);
        Prologues probed = probe(bytes, number);
        byte[] changed = probed.toBytes();
        if (changed == null && redefined != null) {
            Markers.mark("gap", "message", "a class was redefined as one that is too large to watch");
        } else if (changed != null && redefined == null) {
            String outer = name.contains("$") ? name.substring(0, name.indexOf('$')) : name;
            if (Traits.hasTests(probed)) {
                tests.add(outer);
            }
            boolean keepsState = Traits.keepsState(probed, name);
            if (keepsState) {
                Stacks.WITH_STATE.add(name.replace('/', '.'));
            }
            Markers.mark("class", "object", Integer.toString(number), "from", place, "entry", name + ".class",
                "tests", tests.contains(outer) ? "1" : "", "state", keepsState ? "1" : "");
        }
        return changed;
    }

    private static Prologues probe(byte[] bytes, int number) {
        return new Prologues(bytes) {
            private final int constant = add(new Bytes().u1(INTEGER).u4(number));
            private final int runs = method(type(PROBES), "runs", "(I)V");
            private final int initialises = method(type(PROBES), "initialises", "(I)V");

            @Override
            Bytes prologue(String name, String type) {
                int probe = name.equals("<clinit>") ? initialises : runs;
                return new Bytes().u1(LDC_W).u2(constant).u1(INVOKESTATIC).u2(probe);
            }
        };
    }

    private static byte[] watchData(byte[] bytes) {
        return new Prologues(bytes) {
            @Override
            Bytes prologue(String name, String type) {
                boolean isStream = name.equals("<init>") && type.equals("(Ljava/io/File;)V");
                if (!isStream && !name.equals("newInputStream") && !name.equals("newByteChannel")) {
                    return null;
                }
                int probe = method(type(PROBES), "opensData", "(Ljava/lang/Object;)V");
                return new Bytes().u1(isStream ? ALOAD_1 : ALOAD_0).u1(INVOKESTATIC).u2(probe);
            }
        }.toBytes();
    }

    /** Null unless both methods are there: to tell of an archive and not of its entries would hide them. */
    private static byte[] watchArchives(byte[] bytes) {
        boolean[] found = {false};
        byte[] changed = new Prologues(bytes) {
            @Override
            Bytes prologue(String name, String type) {
                if (name.equals("getInputStream") && type.startsWith("(Ljava/util/zip/ZipEntry;)")) {
                    found[0] = true;
                    int probe = method(type(PROBES), "reads", "(Ljava/util/zip/ZipFile;Ljava/util/zip/ZipEntry;)V");
                    return new Bytes().u1(ALOAD_0).u1(ALOAD_1).u1(INVOKESTATIC).u2(probe);
                }
                boolean opens = name.equals("<init>") && type.equals("(Ljava/io/File;ILjava/nio/charset/Charset;)V");
                return opens ? new Bytes().u1(ALOAD_1).u1(INVOKESTATIC).u2(method(type(PROBES), "opens", "(Ljava/io/File;)V")) : null;
            }
        }.toBytes();
        return found[0] ? changed : null;
    }
}
