package rtrace;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** How to see into the objects of one class, without running any of its code. */
final class Layout {
    /** They never change in a way that a program can tell, or hold what is not the tests'. */
    private static final String[] LEAVES = {
        "java.lang.invoke.", "java.lang.reflect.", "java.math.", "java.time.", "java.util.regex.Pattern",
        "java.util.Locale", "java.util.Currency", "java.util.UUID", "java.util.concurrent.locks.", "java.nio.charset.",
        "sun.nio.cs.", "sun.nio.fs.", "sun.reflect.", "sun.util.", "java.net.UR", "java.net.Inet", "java.lang.Module",
        "java.lang.Package", "java.security.", "java.util.ResourceBundle", "java.util.concurrent.ThreadLocalRandom",
        "java.lang.ref.ReferenceQueue", "jdk.internal.ref.", "jdk.internal.misc.", "rtrace.",
    };
    private static final Class<?>[] LEAF_TYPES = {
        Class.class, ClassLoader.class, Thread.class, ThreadGroup.class, Throwable.class, java.io.File.class,
        java.io.PrintStream.class, java.util.concurrent.Executor.class, java.lang.annotation.Annotation.class,
    };
    /** Their state lies outside the heap. */
    private static final String[] OPAQUE = {"java.io.FileDescriptor", "java.nio.Direct", "java.util.zip.Inflater"};
    /** The JDK's collections fill these in as they are read. */
    private static final Set<String> VIEWS = new HashSet<>(Arrays.asList(
        "keySet", "entrySet", "values", "navigableKeySet", "descendingMap", "modCount", "toStringCache"));

    private static final ClassValue<Layout> ALL = new ClassValue<Layout>() {
        @Override
        protected Layout computeValue(Class<?> type) {
            return new Layout(type);
        }
    };

    final boolean isLeaf;
    /** Any use may change such an object. */
    final boolean isOpaque;
    final List<Field> fields = new ArrayList<>();

    private Layout(Class<?> type) {
        String name = type.getName();
        boolean isOwn = Stacks.isOwn(name);
        boolean leaf = isValue(type) || Stacks.startsWithAny(name, LEAVES) || Stacks.isFramework(name);
        for (Class<?> it : LEAF_TYPES) {
            leaf |= !isOwn && it.isAssignableFrom(type);
        }
        boolean opaque = Stacks.startsWithAny(name, OPAQUE);
        try {
            for (Class<?> it = type; !leaf && it != null && !isCutOff(it); it = it.getSuperclass()) {
                for (Field field : it.getDeclaredFields()) {
                    boolean isView = isFromJdk(it) && VIEWS.contains(field.getName())
                        && Modifier.isTransient(field.getModifiers());
                    if (!Modifier.isStatic(field.getModifiers()) && !isView) {
                        fields.add(open(field));
                    }
                }
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError closed) {
            opaque = true;
        }
        isLeaf = leaf;
        isOpaque = opaque && !leaf;
    }

    static Layout of(Class<?> type) {
        return ALL.get(type);
    }

    static boolean isFromJdk(Class<?> type) {
        return type.getClassLoader() == null;
    }

    /** What a class has from these is no state of its own. */
    private static boolean isCutOff(Class<?> base) {
        return Arrays.asList(LEAF_TYPES).contains(base) || base == Enum.class || base == java.lang.ref.Reference.class
            || base == java.lang.ref.SoftReference.class || Stacks.isFramework(base.getName());
    }

    /** Two of these that are equal count as the same. */
    static boolean isValue(Class<?> type) {
        return type == String.class || type == Boolean.class || type == Character.class
            || type.getSuperclass() == Number.class && type.getName().startsWith("java.lang.");
    }

    /** Opens the member's package to the agent alone, so the program's own reflection fares as before. */
    static <T extends java.lang.reflect.AccessibleObject & java.lang.reflect.Member> T open(T member)
        throws ReflectiveOperationException {
        if (!System.getProperty("java.specification.version", "").startsWith("1.")) {
            java.lang.reflect.Method getModule = Class.class.getMethod("getModule");
            Class<?> module = getModule.getReturnType();
            Object theirs = getModule.invoke(member.getDeclaringClass());
            Object own = getModule.invoke(Layout.class);
            String place = (String) Class.class.getMethod("getPackageName").invoke(member.getDeclaringClass());
            if (!(Boolean) module.getMethod("isOpen", String.class, module).invoke(theirs, place, own)) {
                Instrumentation.class.getMethod("redefineModule", module, Set.class, Map.class, Map.class, Set.class, Map.class)
                    .invoke(Run.instrumentation, theirs, Collections.emptySet(), Collections.emptyMap(),
                        Collections.singletonMap(place, Collections.singleton(own)), Collections.emptySet(), Collections.emptyMap());
            }
        }
        member.setAccessible(true);
        return member;
    }
}
