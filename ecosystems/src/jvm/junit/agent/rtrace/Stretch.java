package rtrace;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;

/**
 * What has run since a scope last began or ended. This class's lock is never held while other code
 * may run or a class may load, since the probes take it from anywhere.
 */
final class Stretch {
    /** What {@link State} starts from. */
    static final class Roots {
        final Set<Site> statics = new LinkedHashSet<>();
        final List<WeakReference<Object>> receivers = new ArrayList<>();
        /** The class whose initialiser these belong to, or null. */
        Type initialised;
        /** The class of an object that was made for the next test alone, or null. */
        String instance;
        /** A library has run, and may have made objects for many tests. */
        boolean hasLibraries;
    }

    private static final Set<Site> SHARED = new HashSet<>();
    /** The sites that have been heard of, and how many of them rtrace knows. */
    private static final List<Site> HEARD = new ArrayList<>();
    private static int told;
    /** The stretch's own, and then those of each running initialiser. */
    private static final List<Roots> ROOTS = new ArrayList<>();
    /** The libraries that have called the project's code, and may keep what that gave. */
    private static final Set<Site> KEEPERS = new HashSet<>();
    private static final Map<Thread, List<Site>> ON_THREADS = new WeakHashMap<>();
    private static final Set<Thread> RUNNERS = java.util.Collections.newSetFromMap(new WeakHashMap<>());
    private static volatile boolean isStarted;
    private static boolean hasLibraries;
    private static boolean isShared;
    private static boolean isStateUnknown;

    static {
        ROOTS.add(new Roots());
    }

    private Stretch() {}

    static void start() {
        isStarted = true;
    }

    /** A class has no probes, so what it keeps is out of sight. */
    static synchronized void distrustState() {
        isStateUnknown = true;
    }

    static void hear(int number, Object self) {
        if (Mocks.isAsking()) {
            return;
        }
        Site site = Site.numbered(number);
        if (site.kind == Site.Kind.METHOD) {
            site.type.hasRun = true;
        }
        if (!note(site, self) || !Run.isRecording) {
            return;
        }
        List<Site> libraries = Stacks.librariesBelow(site.kind != Site.Kind.LIBRARY);
        libraries.remove(site);
        if (site.kind == Site.Kind.LIBRARY) {
            mark("called", java.util.Collections.singleton(site), "under", numbers(libraries));
        } else {
            keepIn(libraries);
        }
    }

    /** Returns whether a library may be the caller. */
    private static synchronized boolean note(Site site, Object self) {
        boolean isNew = Probes.HEARD[site.number]++ == 0;
        Roots roots = ROOTS.get(ROOTS.size() - 1);
        if (self == null) {
            Probes.HEARD[site.number] = Probes.SAMPLES;
        } else if (roots.receivers.isEmpty() || roots.receivers.get(roots.receivers.size() - 1).get() != self) {
            roots.receivers.add(new WeakReference<>(self));
        }
        if (!isNew) {
            return false;
        }
        HEARD.add(site);
        if (site.kind == Site.Kind.FIELD || site.kind == Site.Kind.STATICS) {
            roots.statics.add(site);
        } else if (site.kind == Site.Kind.METHOD) {
            if (!RUNNERS.contains(Thread.currentThread())) {
                ON_THREADS.putIfAbsent(Thread.currentThread(), new ArrayList<>());
                ON_THREADS.get(Thread.currentThread()).add(site);
            }
        }
        boolean mayBeCalledBack = hasLibraries && (site.kind == Site.Kind.METHOD || site.kind == Site.Kind.LIBRARY);
        hasLibraries |= site.kind == Site.Kind.LIBRARY;
        return mayBeCalledBack;
    }

    /** The current scopes depend on a site that no probe has told of. */
    static void use(Site site) {
        if (Probes.HEARD[site.number] == 0) {
            note(site, null);
        }
    }

    static synchronized void expectInstance(String className) {
        ROOTS.get(0).instance = className;
    }

    static synchronized void keepIn(Collection<Site> libraries) {
        KEEPERS.addAll(libraries);
    }

    /** All of the stretch joins the floor. */
    static synchronized void share() {
        isShared = true;
    }

    static synchronized void share(Site site) {
        if (SHARED.add(site)) {
            mark("called", java.util.Collections.singleton(site), "shared", "1");
        }
    }

    static synchronized void beginInitialiser(Type type) {
        tell();
        forget();
        type.initialiser = Thread.currentThread();
        Roots roots = new Roots();
        roots.initialised = type;
        ROOTS.add(roots);
        Markers.mark("initialiser", "object", Integer.toString(type.site.number));
    }

    static void endInitialiser(Type type) {
        Roots roots = takeRoots(type);
        if (roots != null) {
            State.compare(roots, true, false);
            finishInitialiser(type, roots);
        }
    }

    private static synchronized Roots takeRoots(Type type) {
        for (int at = ROOTS.size() - 1; at > 0; at--) {
            if (ROOTS.get(at).initialised == type) {
                return ROOTS.remove(at);
            }
        }
        return null;
    }

    private static synchronized void finishInitialiser(Type type, Roots roots) {
        type.initialiser = null;
        tell();
        Markers.mark("initialised", "object", Integer.toString(type.site.number));
        // Its probes have gone quiet, and the code around it may go on to change those.
        ROOTS.get(ROOTS.size() - 1).statics.addAll(roots.statics);
        // An initialiser around this one uses it.
        use(type.site);
    }

    /**
     * Call this just before a scope begins or ends. With {@code goesOn}, some test stays open, and
     * may still change what it has reached.
     */
    static void end(boolean isInTest, boolean goesOn) {
        if (!isStarted) {
            return;
        }
        for (Type type : unfinished()) {
            endInitialiser(type);
        }
        shareRunningThreads();
        Roots roots = new Roots();
        boolean mayBeKept = takeOwnRoots(roots, goesOn);
        State.compare(roots, mayBeKept || !isInTest, true);
        finish();
    }

    /** An initialiser that throws tells of no end. */
    private static synchronized List<Type> unfinished() {
        RUNNERS.add(Thread.currentThread());
        List<Type> types = new ArrayList<>();
        for (Roots roots : ROOTS.subList(1, ROOTS.size())) {
            if (roots.initialised.initialiser == Thread.currentThread() || !roots.initialised.initialiser.isAlive()) {
                types.add(0, roots.initialised);
            }
        }
        return types;
    }

    /** Returns whether a library or the JDK may hold on to the receivers. */
    private static synchronized boolean takeOwnRoots(Roots taken, boolean goesOn) {
        Roots own = ROOTS.get(0);
        taken.statics.addAll(own.statics);
        taken.receivers.addAll(own.receivers);
        taken.instance = own.instance;
        taken.hasLibraries = hasLibraries;
        own.instance = null;
        if (!goesOn) {
            ROOTS.set(0, new Roots());
        }
        return isShared || !KEEPERS.isEmpty();
    }

    /** A method that is still running works for later tests, and is not entered again. */
    private static void shareRunningThreads() {
        Map<Thread, List<Site>> threads;
        synchronized (Stretch.class) {
            threads = new java.util.HashMap<>(ON_THREADS);
            threads.keySet().removeAll(RUNNERS);
            ON_THREADS.clear();
        }
        for (Map.Entry<Thread, List<Site>> thread : threads.entrySet()) {
            if (Stacks.hasOwnFrame(thread.getKey().getStackTrace())) {
                thread.getValue().forEach(Stretch::share);
            }
        }
    }

    private static synchronized void finish() {
        tell();
        if (Run.isRecording) {
            Markers.mark("keeps", "under", numbers(KEEPERS), "shared", isShared || isStateUnknown ? "1" : "");
        }
        forget();
        KEEPERS.clear();
        isShared = hasLibraries = false;
    }

    private static void tell() {
        Set<Site> sites = new LinkedHashSet<>();
        for (Site site : HEARD.subList(told, HEARD.size())) {
            if (site.kind == Site.Kind.METHOD || site.kind == Site.Kind.LIBRARY) {
                sites.add(site);
            }
            if (site.kind == Site.Kind.METHOD || site.kind == Site.Kind.CLASS) {
                for (Type type : site.type.family()) {
                    sites.add(type.site);
                }
            }
        }
        told = HEARD.size();
        if (!sites.isEmpty()) {
            mark("called", sites, "shared", "");
        }
    }

    private static void forget() {
        for (Site site : HEARD) {
            Probes.HEARD[site.number] = 0;
        }
        HEARD.clear();
        told = 0;
    }

    private static synchronized void mark(String verb, Collection<Site> sites, String key, String value) {
        if (Run.isRecording) {
            Markers.mark(verb, "object", numbers(sites), key, value);
        }
    }

    /** Tells rtrace first what each stands for. */
    static synchronized String numbers(Collection<Site> sites) {
        StringBuilder numbers = new StringBuilder();
        for (Site site : sites) {
            String number = Integer.toString(site.number);
            if (!site.isAnnounced && site.kind == Site.Kind.LIBRARY) {
                Markers.mark("library", "object", number, "file", site.name);
            } else if (!site.isAnnounced && site.kind == Site.Kind.METHOD) {
                Markers.mark("method", "object", number, "class", Integer.toString(site.type.site.number), "name", site.name);
            }
            site.isAnnounced = true;
            numbers.append(number).append(',');
        }
        return numbers.toString();
    }
}
