package rtrace;

import java.io.File;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URI;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.objectweb.asm.Opcodes;

/**
 * Puts probes into the classes of the project and of its libraries.
 *
 * <p>This is a transformer that can retransform, since those come last. A coverage agent knows a
 * class by its bytes, and must see them unchanged.
 */
final class Classes implements ClassFileTransformer {
    private static final Map<String, Site> LIBRARIES = new ConcurrentHashMap<>();
    /** By the names of their classes. */
    private static final Map<String, Site> HOMES = new ConcurrentHashMap<>();
    private static boolean isWatching;

    private final Map<String, String> paths = new ConcurrentHashMap<>();

    private Classes() {}

    static synchronized void watch(Instrumentation instrumentation) throws Exception {
        if (isWatching) {
            return;
        }
        isWatching = true;
        Run.findRoot();
        if (Run.isRecording) {
            Markers.mark("classes", "detail", System.getenv("RTRACE_DETAIL"));
        }
        // The patches call these, and so must not be the ones to load them.
        for (String name : "JdkPatches Probes Reads Reflection Globals Stacks Statics Stretch Type Site Markers Mocks".split(" ")) {
            Class.forName("rtrace." + name, true, null);
        }
        instrumentation.addTransformer(new Classes(), true);
        instrumentation.retransformClasses(Run.isRecording ? JdkPatches.CLASSES : new Class<?>[] {System.class});
        Stretch.start();
    }

    /** The library that a class with probes came from, or null. */
    static Site libraryOf(String name) {
        return HOMES.get(name);
    }

    @Override
    public byte[] transform(
        ClassLoader loader, String internal, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        if (loader == null) {
            return redefined == null ? null : JdkPatches.apply(redefined, bytes);
        }
        CodeSource source = domain == null ? null : domain.getCodeSource();
        if (internal == null || source == null || source.getLocation() == null) {
            return null;
        }
        String name = internal.replace('/', '.');
        Mocks.noteClass(name, loader);
        String location = source.getLocation().toString();
        String place = pathOf(location);
        if (Run.isOwn(place) && (location.endsWith("/") || !Stacks.isRunners(name))) {
            return Agent.seesHooks(loader) ? own(Type.of(name, loader), place, redefined, bytes) : null;
        }
        return Run.isRecording && place.endsWith(".jar") ? library(loader, name, place, bytes) : null;
    }

    private byte[] own(Type type, String place, Class<?> redefined, byte[] bytes) {
        byte[] changed = new Probing(type).apply(bytes);
        if (changed == null && redefined != null) {
            Markers.mark("gap", "message", "a class was redefined as one that rtrace cannot watch");
        } else if (changed == null) {
            Stretch.distrustState();
        } else if (redefined == null) {
            for (Type outer : Type.named(type.name.split("\\$", 2)[0])) {
                type.hasTests |= outer.hasTests;
            }
            boolean isSought = Run.isRecording && Stacks.isAskedForByName();
            Markers.mark("class", "object", Integer.toString(type.site.number), "from", place,
                "entry", type.name.replace('.', '/') + ".class", "tests", type.hasTests ? "1" : "",
                "sought", isSought ? "1" : "");
        }
        return changed;
    }

    /** A library with a class that tells nothing of its use counts for every later test. */
    private byte[] library(ClassLoader loader, String name, String place, byte[] bytes) {
        Site library = LIBRARIES.get(place);
        if (library == null) {
            LIBRARIES.putIfAbsent(place, Site.add(Site.Kind.LIBRARY, null, place, ""));
            library = LIBRARIES.get(place);
        }
        boolean isWanted = !Stacks.isRunners(name) && !Stacks.isLogging(name) && Agent.seesHooks(loader);
        byte[] changed = isWanted ? Probing.ofLibrary(library, name).apply(bytes) : null;
        if (changed != null) {
            HOMES.put(name, library);
        }
        if (changed == null || (ClassFile.read(bytes).getAccess() & Opcodes.ACC_ANNOTATION) != 0) {
            Stretch.share(library);
        }
        return changed;
    }

    private String pathOf(String location) {
        String path = paths.get(location);
        if (path == null) {
            path = location.startsWith("file:") ? new File(URI.create(location)).getPath() : "";
            paths.put(location, path);
        }
        return path;
    }
}
