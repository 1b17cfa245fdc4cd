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
import org.objectweb.asm.MethodVisitor;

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
    private final Map<String, String> ownPaths = new ConcurrentHashMap<>();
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
        String location = source.getLocation().toString();
        String place = ownPath(location);
        if (place.isEmpty() || !location.endsWith("/") && Stacks.isKnown(name.replace('/', '.')) || !Agent.seesHooks(loader)) {
            return null;
        }
        String key = place + '/' + name + ".class";
        Integer known = numbers.get(key);
        int number = known == null ? Probes.number(name.replace('/', '.')) : known;
        numbers.put(key, number);
        Patch probes = probe(number);
        Traits traits = new Traits(name, probes);
        byte[] changed = probes.apply(bytes, traits);
        if (changed == null && redefined != null) {
            Markers.mark("gap", "message", "a class was redefined as one that rtrace cannot watch");
        } else if (changed != null && redefined == null) {
            String outer = name.contains("$") ? name.substring(0, name.indexOf('$')) : name;
            if (!tests.contains(outer) && Traits.hasTests(bytes)) {
                tests.add(outer);
            }
            boolean keepsState = traits.keepsState();
            if (keepsState) {
                Stacks.WITH_STATE.add(name.replace('/', '.'));
            }
            Markers.mark("class", "object", Integer.toString(number), "from", place, "entry", name + ".class",
                "tests", tests.contains(outer) ? "1" : "", "state", keepsState ? "1" : "");
        }
        return changed;
    }

    /** The path of a folder or JAR of the project's, and else empty. */
    private String ownPath(String location) {
        String path = ownPaths.get(location);
        if (path == null) {
            path = location.startsWith("file:") ? new File(URI.create(location)).getPath() : "";
            ownPaths.put(location, path = Run.isOwn(path) ? path : "");
        }
        return path;
    }

    private static Patch probe(int number) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return true;
            }

            @Override
            void atStart(MethodVisitor code, String name) {
                code.visitLdcInsn(number);
                call(code, PROBES, name.equals("<clinit>") ? "initialises" : "runs", "(I)V");
            }
        };
    }

    private static byte[] watchData(byte[] bytes) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("<init>") && type.equals("(Ljava/io/File;)V")
                    || name.equals("newInputStream") || name.equals("newByteChannel");
            }

            @Override
            void atStart(MethodVisitor code, String name) {
                code.visitVarInsn(ALOAD, name.equals("<init>") ? 1 : 0);
                call(code, PROBES, "opensData", "(Ljava/lang/Object;)V");
            }
        }.apply(bytes);
    }

    /** Null unless both methods are there: to tell of an archive and not of its entries would hide them. */
    private static byte[] watchArchives(byte[] bytes) {
        boolean[] found = {false};
        byte[] changed = new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("getInputStream") && type.startsWith("(Ljava/util/zip/ZipEntry;)")
                    || name.equals("<init>") && type.equals("(Ljava/io/File;ILjava/nio/charset/Charset;)V");
            }

            @Override
            void atStart(MethodVisitor code, String name) {
                if (name.equals("<init>")) {
                    code.visitVarInsn(ALOAD, 1);
                    call(code, PROBES, "opens", "(Ljava/io/File;)V");
                } else {
                    found[0] = true;
                    code.visitVarInsn(ALOAD, 0);
                    code.visitVarInsn(ALOAD, 1);
                    call(code, PROBES, "reads", "(Ljava/util/zip/ZipFile;Ljava/util/zip/ZipEntry;)V");
                }
            }
        }.apply(bytes);
        return found[0] ? changed : null;
    }
}
