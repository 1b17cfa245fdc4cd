package rtrace;

import java.lang.ref.WeakReference;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Compares what a stretch could reach with how it was. A slot that has changed carries all that the
 * open scopes depend on, to each later scope that reaches it. {@code docs/java.md} has the rule.
 */
final class State {
    /** Past this many objects behind one root, its users have the whole floor. */
    private static final int LARGEST = 100_000;
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Heap HEAP = new Heap();
    private static final Globals GLOBALS = new Globals();
    private static final Map<String, Heap.Slot> PROPERTIES = new HashMap<>();
    private static int comparisons;
    private static int labels;

    /** The class whose initialiser has just run, or null. */
    private final Type initialised;
    private final Set<Integer> inherited = new TreeSet<>();
    private final Set<String> reached = new TreeSet<>();
    private final Set<String> written = new TreeSet<>();
    private int label;
    private boolean isBlind;

    private State(Type initialised) {
        this.initialised = initialised;
    }

    /** Whether this thread's reflection is the agent's own. */
    static boolean isLooking() {
        return LOCK.isHeldByCurrentThread();
    }

    /** With {@code mayBeKept}, even a receiver that is new may outlive the scope. */
    static void compare(Stretch.Roots roots, boolean mayBeKept, boolean withGlobals) {
        State state = new State(roots.initialised);
        boolean wasInterrupted = Thread.interrupted();
        boolean isLocked = false;
        try {
            // The holder may be waiting for a class that this thread is loading.
            isLocked = !isLooking() && LOCK.tryLock(2, TimeUnit.SECONDS);
            state.isBlind = !isLocked;
            if (isLocked) {
                comparisons++;
                state.look(roots, mayBeKept, withGlobals);
            }
        } catch (InterruptedException interrupted) {
            wasInterrupted = state.isBlind = true;
        } catch (RuntimeException | LinkageError | StackOverflowError failure) {
            state.isBlind = true;
        } finally {
            if (isLocked) {
                LOCK.unlock();
            }
            if (wasInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
        state.tell();
    }

    private void look(Stretch.Roots roots, boolean mayBeKept, boolean withGlobals) {
        for (Site site : new ArrayList<>(roots.statics)) {
            for (Statics.Root root : Statics.of(site)) {
                lookAt(root);
            }
            if (Classes.libraryOf(site.owner) != null) {
                Stretch.use(Classes.libraryOf(site.owner));
            }
        }
        List<Object> unshared = new ArrayList<>();
        for (WeakReference<Object> reference : new ArrayList<>(roots.receivers)) {
            Object receiver = reference.get();
            Heap.Slot slot = receiver == null ? null : HEAP.find(receiver);
            if (slot != null) {
                walk(receiver, slot.root, true);
            } else if (receiver != null && mayBeKept) {
                String name = receiver.getClass().getName();
                // The object of a nested class has those of the classes around it.
                if (roots.instance != null && (!roots.hasLibraries || (roots.instance + "$").startsWith(name + "$"))) {
                    unshared.add(receiver);
                } else {
                    walk(receiver, "an object of " + name, false);
                }
            }
        }
        // These get no name, so a selected run is not watched for them. They still carry what changes them.
        unshared.forEach(it -> walk(it, "", false));
        if (withGlobals) {
            lookAtGlobals();
        }
    }

    private void lookAt(Statics.Root root) {
        Thread initialiser = root.type == null ? null : root.type.initialiser;
        if (root.type != null) {
            root.type.hasRun = true;
            Stretch.use(root.type.site);
        }
        // To read it would wait for that thread.
        if (root.slot.seen == comparisons || initialiser != null && initialiser != Thread.currentThread()) {
            return;
        }
        try {
            Object value = root.field.get(null);
            boolean isOwnStart = root.type != null && root.type == initialised;
            boolean isFirstSight = root.slot.seen == 0 && root.type == null;
            root.slot.seen = comparisons;
            if (!root.isFinal()) {
                reached.add(root.name);
                // A library's field may have been like this from its start.
                note(root.slot, Heap.identity(value), root.name, isOwnStart, isOwnStart || isFirstSight);
            }
            if (!Heap.isLeaf(value)) {
                walk(value, root.name, true);
            }
        } catch (IllegalAccessException | RuntimeException closed) {
            isBlind = true;
        }
    }

    private void lookAtGlobals() {
        for (String name : GLOBALS.takeRead(PROPERTIES.keySet())) {
            reached.add(Globals.PROPERTY + name);
            inherited.add(PROPERTIES.containsKey(name) ? PROPERTIES.get(name).label : 0);
        }
        for (String name : GLOBALS.takeChangedProperties()) {
            PROPERTIES.putIfAbsent(name, new Heap.Slot());
            PROPERTIES.get(name).label = label();
            written.add(Globals.PROPERTY + name);
        }
        if (GLOBALS.haveSettingsChanged()) {
            written.add(Effects.EVERYTHING);
            Stretch.share();
        }
    }

    /** With {@code isShared}, another scope has reached the start, or can. */
    private void walk(Object start, String root, boolean isShared) {
        Deque<Object> pending = new ArrayDeque<>();
        pending.add(start);
        Heap.Slot first = null;
        for (int left = LARGEST; !pending.isEmpty(); left--) {
            Object object = pending.removeLast();
            Heap.Slot slot = HEAP.find(object);
            boolean isNew = slot == null;
            slot = isNew ? HEAP.add(object) : slot;
            first = first == null ? slot : first;
            if (left == 0 || slot.isTooLarge) {
                isBlind = first.isTooLarge = true;
                return;
            }
            if (slot.seen != comparisons) {
                slot.seen = comparisons;
                slot.root = isNew || slot.root.isEmpty() ? root : slot.root;
                if (isShared) {
                    reached.add(slot.root);
                }
                long digest = HEAP.digest(object, slot, pending);
                slot.digest = isNew ? ~digest : slot.digest;
                note(slot, digest, slot.root, isNew && initialised != null, isNew);
            }
        }
    }

    /** What is new is no effect by itself: it took a change to lead there. */
    private void note(Heap.Slot slot, long digest, String root, boolean isInitialisers, boolean isNew) {
        inherited.add(slot.label);
        if (slot.digest != digest) {
            slot.digest = digest;
            slot.label = isInitialisers ? -initialised.site.number - 1 : label();
            if (!isNew) {
                written.add(root);
            }
        }
    }

    private int label() {
        if (label == 0) {
            label = ++labels;
        }
        return label;
    }

    private void tell() {
        StringBuilder numbers = new StringBuilder();
        List<Integer> all = new ArrayList<>(inherited);
        for (int it = 1; isBlind && it <= labels; it++) {
            all.add(it);
        }
        for (int it : all) {
            if (it < 0) {
                Stretch.use(Site.numbered(-it - 1));
            } else if (it > 0 && it != label) {
                numbers.append(it).append(',');
            }
        }
        if (isBlind) {
            Stretch.share();
        }
        reached.remove("");
        written.remove("");
        if (Run.isRecording && (label != 0 || numbers.length() > 0)) {
            String name = written.isEmpty() ? reached.isEmpty() ? "an object" : reached.iterator().next() : written.iterator().next();
            Markers.mark("state", "inherits", numbers.toString(), "label", label == 0 ? "" : Integer.toString(label), "name", name);
        }
        Effects.tell(reached, written);
    }
}
