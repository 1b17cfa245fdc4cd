package rtrace;

import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/** How each object that outlives a scope was when it was last seen. It keeps none of them alive. */
final class Heap {
    /** One object, static field or property. */
    static final class Slot {
        long digest;
        /** Who changed it last: a positive label, the negative of an initialiser's class less one, or 0. */
        int label;
        /** The last comparison that came to it. */
        int seen;
        /** The first static field or class that led to it. */
        String root = "";
        boolean isTooLarge;
        boolean isMock;
    }

    private static final class Key extends WeakReference<Object> {
        private final int hash;

        Key(Object object, ReferenceQueue<Object> queue) {
            super(object, queue);
            hash = System.identityHashCode(object);
        }

        @Override
        public int hashCode() {
            return hash;
        }

        @Override
        public boolean equals(Object other) {
            return other == this || other instanceof Key && get() != null && ((Key) other).get() == get();
        }
    }

    private final Map<Key, Slot> slots = new HashMap<>();
    private final ReferenceQueue<Object> dead = new ReferenceQueue<>();
    private Method[] threadLocals;
    private long looks;

    /** Null if it is new. */
    Slot find(Object object) {
        return slots.get(new Key(object, null));
    }

    Slot add(Object object) {
        for (Object key = dead.poll(); key != null; key = dead.poll()) {
            slots.remove(key);
        }
        Slot slot = new Slot();
        slot.isMock = Mocks.has(object);
        slots.put(new Key(object, dead), slot);
        return slot;
    }

    /** Whether it holds nothing that a test can change. */
    static boolean isLeaf(Object object) {
        return object == null || Layout.of(object.getClass()).isLeaf && !Mocks.has(object);
    }

    /** What tells a value from another in the same place. */
    static long identity(Object value) {
        if (value == null || !Layout.isValue(value.getClass())) {
            return System.identityHashCode(value);
        }
        if (value instanceof Long) {
            return (Long) value;
        }
        return value instanceof Boolean ? (Boolean) value ? 1 : 0 : value.hashCode();
    }

    /** A digest of the object's own fields. The objects that it holds are added to {@code parts}. */
    long digest(Object object, Slot slot, Collection<Object> parts) {
        Class<?> type = object.getClass();
        if (type.isArray() && type.getComponentType().isPrimitive()) {
            return Arrays.deepHashCode(new Object[] {object});
        }
        Layout layout = Layout.of(type);
        long digest = layout.isOpaque || slot.isMock ? ++looks : 0;
        try {
            if (type.isArray()) {
                for (Object part : (Object[]) object) {
                    digest = add(digest, part, parts);
                }
            }
            for (Field field : layout.fields) {
                digest = add(digest, field.get(object), parts);
            }
            if (object instanceof ThreadLocal) {
                digest = add(digest, valueOf((ThreadLocal<?>) object), parts);
            } else if (object instanceof Reference && Layout.isFromJdk(type)) {
                // That the collector clears it is nobody's doing.
                add(0, ((Reference<?>) object).get(), parts);
            }
        } catch (ReflectiveOperationException | RuntimeException closed) {
            return ++looks;
        }
        return digest;
    }

    private static long add(long digest, Object part, Collection<Object> parts) {
        if (!isLeaf(part)) {
            parts.add(part);
        }
        return digest * 0x9e3779b97f4a7c15L + identity(part);
    }

    /** {@code get} would run the code that makes the first value. */
    private Object valueOf(ThreadLocal<?> local) throws ReflectiveOperationException {
        if (threadLocals == null) {
            Class<?> map = Class.forName("java.lang.ThreadLocal$ThreadLocalMap");
            threadLocals = new Method[] {
                Layout.open(ThreadLocal.class.getDeclaredMethod("getMap", Thread.class)),
                Layout.open(map.getDeclaredMethod("getEntry", ThreadLocal.class)),
            };
        }
        Object map = threadLocals[0].invoke(local, Thread.currentThread());
        Object entry = map == null ? null : threadLocals[1].invoke(map, local);
        return entry == null ? null : Layout.open(entry.getClass().getDeclaredField("value")).get(entry);
    }
}
