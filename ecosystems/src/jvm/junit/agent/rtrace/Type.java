package rtrace;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** A class of the project, as one loader has it. */
final class Type {
    /** By the name that a stack frame has. */
    private static final Map<String, List<Type>> BY_NAME = new ConcurrentHashMap<>();

    final String name;
    final Site site;
    final List<String> supertypes = new CopyOnWriteArrayList<>();
    final Set<String> staticFields = ConcurrentHashMap.newKeySet();
    volatile boolean hasTests;
    volatile boolean isAnnotation;
    /** Its initialiser, if it has one, has begun. */
    volatile boolean hasRun;
    /** The thread that is in its initialiser. */
    volatile Thread initialiser;

    private final WeakReference<ClassLoader> loader;
    private final Map<String, Site> sites = new ConcurrentHashMap<>();

    private Type(String name, ClassLoader loader) {
        this.name = name;
        this.loader = new WeakReference<>(loader);
        site = Site.add(Site.Kind.CLASS, this, "", "");
    }

    /** A mock library has a class done again, and it then keeps its numbers. */
    static Type of(String name, ClassLoader loader) {
        Type known = find(name, loader);
        if (known == null) {
            known = new Type(name, loader);
            BY_NAME.putIfAbsent(name, new CopyOnWriteArrayList<>());
            BY_NAME.get(name).add(known);
        }
        return known;
    }

    /** Null unless it is the project's. */
    static Type of(Class<?> loaded) {
        return find(loaded.getName(), loaded.getClassLoader());
    }

    private static Type find(String name, ClassLoader loader) {
        for (Type type : named(name)) {
            if (type.loader.get() == loader) {
                return type;
            }
        }
        return null;
    }

    static List<Type> named(String name) {
        List<Type> types = BY_NAME.get(name);
        return types == null ? Collections.<Type>emptyList() : types;
    }

    Site site(Site.Kind kind, String member, String owner) {
        String key = kind + owner + " " + member;
        if (!sites.containsKey(key)) {
            sites.put(key, Site.add(kind, this, member, owner));
        }
        return sites.get(key);
    }

    List<Site> methodsNamed(String method) {
        List<Site> found = new ArrayList<>();
        for (Site it : sites.values()) {
            if (it.kind == Site.Kind.METHOD && it.name.startsWith(method + "(")) {
                found.add(it);
            }
        }
        return found;
    }

    /** Itself, and its supertypes in the project. */
    List<Type> family() {
        List<Type> family = new ArrayList<>(Collections.singleton(this));
        for (int at = 0; at < family.size(); at++) {
            for (String above : family.get(at).supertypes) {
                for (Type type : named(above)) {
                    if (!family.contains(type)) {
                        family.add(type);
                    }
                }
            }
        }
        return family;
    }

    /** A class that this one has already used, by its name. Null if it is gone. */
    Class<?> resolve(String other) {
        ClassLoader own = loader.get();
        try {
            return own == null ? null : Class.forName(other, false, own);
        } catch (ClassNotFoundException | LinkageError gone) {
            return null;
        }
    }
}
