package rtrace;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The static fields that a site stands for. */
final class Statics {
    /** One static field. */
    static final class Root {
        final String name;
        /** Null if it cannot be read. */
        final Field field;
        /** Null for a library's. */
        final Type type;
        final Heap.Slot slot = new Heap.Slot();

        Root(String name, Field field, Type type) {
            this.name = name;
            this.field = field;
            this.type = type;
        }

        boolean isFinal() {
            return field != null && Modifier.isFinal(field.getModifiers());
        }
    }

    /** Classes of libraries whose fields cannot be read without running their initialisers. */
    static final Set<String> UNINITIALISED = ConcurrentHashMap.newKeySet();

    private static final Map<Site, List<Root>> BY_SITE = new ConcurrentHashMap<>();
    /** Held by their classes, so that a loader can still be collected. */
    private static final ClassValue<Map<String, Root>> BY_CLASS = new ClassValue<Map<String, Root>>() {
        @Override
        protected Map<String, Root> computeValue(Class<?> type) {
            return new ConcurrentHashMap<>();
        }
    };

    private Statics() {}

    static List<Root> of(Site site) {
        List<Root> roots = BY_SITE.get(site);
        if (roots == null) {
            Class<?> owner = site.type.resolve(site.owner);
            roots = new ArrayList<>();
            try {
                add(owner, site, roots);
            } catch (ReflectiveOperationException | RuntimeException | LinkageError closed) {
                roots.add(root(owner, site.name, null));
            }
            // A field leads to its class, which a test may want to see unloaded.
            if (owner == null || Run.isLasting(owner.getClassLoader())) {
                BY_SITE.put(site, roots);
            }
        }
        return roots;
    }

    private static void add(Class<?> owner, Site site, List<Root> roots) throws ReflectiveOperationException {
        if (owner == null || Stacks.isJdk(owner.getName())) {
            return;
        }
        Type type = Type.of(owner);
        Site library = Classes.libraryOf(owner.getName());
        if (site.kind == Site.Kind.STATICS && type != null || library == null && type == null) {
            return;
        }
        boolean isDeclared = type == null ? !UNINITIALISED.contains(owner.getName()) : type.staticFields.contains(site.name);
        for (Field field : isDeclared ? owner.getDeclaredFields() : new Field[0]) {
            boolean isMeant = site.kind == Site.Kind.STATICS || field.getName().equals(site.name);
            if (isMeant && Modifier.isStatic(field.getModifiers())) {
                roots.add(root(owner, field.getName(), Layout.open(field)));
            }
        }
        for (Class<?> above : site.kind == Site.Kind.FIELD ? owner.getInterfaces() : new Class<?>[0]) {
            if (roots.isEmpty()) {
                add(above, site, roots);
            }
        }
        if (roots.isEmpty() && site.kind == Site.Kind.FIELD) {
            add(owner.getSuperclass(), site, roots);
        }
    }

    private static Root root(Class<?> owner, String name, Field field) {
        BY_CLASS.get(owner).putIfAbsent(name, new Root(owner.getName() + "." + name, field, Type.of(owner)));
        return BY_CLASS.get(owner).get(name);
    }
}
