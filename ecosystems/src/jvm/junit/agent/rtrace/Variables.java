package rtrace;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.objectweb.asm.MethodVisitor;

/**
 * Reports the environment variables that a JVM reads. Both forms of {@code System.getenv} end in the
 * JDK's own map, so this watches that map and its views.
 */
public final class Variables implements ClassFileTransformer {
    private static final String MAP = "java.lang.ProcessEnvironment$String";
    private static final String[] PARTS = {"Environment", "KeySet", "EntrySet", "Values"};
    /** These only read for their callers. */
    private static final String[] LIBRARIES = {
        "java.", "jdk.", "sun.", "com.sun.", "rtrace.", "com.google.common.", "groovy.", "org.codehaus.groovy.",
    };
    /** These copy the environment for their children and their own settings, whose names are in files. */
    private static final String[] BUILDERS = {
        "org.apache.maven.", "org.codehaus.plexus.", "org.eclipse.sisu.", "org.eclipse.aether.", "org.gradle.",
        "worker.org.gradle.", "net.rubygrapefruit.", "org.apache.tools.ant.", "org.jline.",
    };
    private static final String[] RUNNERS = {"org.junit.", "org.testng.", "picocli.", "org.jacoco."};

    private static final Set<Object> TOLD = ConcurrentHashMap.newKeySet();
    private static volatile boolean toldAll;
    private static boolean mayBuild;

    private final Set<Class<?>> watched = ConcurrentHashMap.newKeySet();

    private Variables() {}

    static void watch(Instrumentation instrumentation, boolean mayBeBuildTool) {
        mayBuild = mayBeBuildTool;
        Variables transformer = new Variables();
        try {
            Class<?>[] parts = new Class<?>[PARTS.length];
            for (int at = 0; at < parts.length; at++) {
                parts[at] = Class.forName(MAP + PARTS[at]);
            }
            instrumentation.addTransformer(transformer, true);
            instrumentation.retransformClasses(parts);
        } catch (Exception | LinkageError unknown) {
            transformer.watched.clear();
        }
        if (transformer.watched.size() < PARTS.length) {
            Markers.mark("variable", "all", "1");
        }
    }

    @Override
    public byte[] transform(
        ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
        if (redefined == null || !redefined.getName().startsWith(MAP)) {
            return null;
        }
        boolean hasNames = name.endsWith("Environment") || name.endsWith("KeySet");
        byte[] changed = new Patch() {
            @Override
            boolean takes(int access, String method, String type) {
                return asks(method) || method.equals("iterator") || method.equals("containsValue");
            }

            @Override
            void atStart(MethodVisitor code, int access, String method, String type) {
                if (asks(method) && hasNames) {
                    code.visitVarInsn(ALOAD, 1);
                    call(code, "rtrace/Variables", "reads", "(Ljava/lang/Object;)V");
                } else {
                    call(code, "rtrace/Variables", "readsAll", "()V");
                }
            }

            private boolean asks(String method) {
                return method.equals("get") || method.equals("containsKey") || method.equals("contains");
            }
        }.apply(bytes);
        if (changed != null) {
            watched.add(redefined);
        }
        return changed;
    }

    public static void reads(Object name) {
        boolean isNew = name instanceof String && !TOLD.contains(name) && !((String) name).startsWith("RTRACE_");
        if (isNew && !((String) name).isEmpty() && !(mayBuild && isForBuilder()) && TOLD.add(name)) {
            Markers.mark("variable", "name", (String) name);
        }
    }

    public static void readsAll() {
        if (!toldAll && !(mayBuild && isForBuilder()) && !isForRunner()) {
            toldAll = true;
            Markers.mark("variable", "all", "1");
        }
    }

    /** A build script may be further up, as when it applies a plugin. */
    private static boolean isForBuilder() {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (!Stacks.startsWithAny(frame.getClassName(), LIBRARIES)) {
                return Stacks.startsWithAny(frame.getClassName(), BUILDERS);
            }
        }
        return false;
    }

    private static boolean isForRunner() {
        boolean hasRunner = false;
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            String name = frame.getClassName();
            if (Stacks.startsWithAny(name, BUILDERS) || Stacks.startsWithAny(name, RUNNERS)) {
                hasRunner = true;
            } else if (!Stacks.startsWithAny(name, LIBRARIES)) {
                return false;
            }
        }
        // With the JDK alone on the stack, this is a worker thread of a stream or the like.
        return hasRunner;
    }
}
