package rtrace;

import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TimeZone;
import java.util.concurrent.ConcurrentHashMap;

/** What the JDK keeps for the whole process. */
public final class Globals {
    static final String PROPERTY = "the property ";
    /** Stands for all properties. */
    private static final String ALL = "";
    private static final Set<String> READ = ConcurrentHashMap.newKeySet();

    private Map<Object, Object> properties;
    private Object settings;
    private String zone;

    public static void readsProperty(String name) {
        READ.add(name == null ? ALL : name);
    }

    /** The names of the properties that were read since the last time. With all of {@code known} if any was listed. */
    Set<String> takeRead(Set<String> known) {
        Set<String> read = new HashSet<>(READ);
        READ.removeAll(read);
        if (read.remove(ALL)) {
            read.addAll(known);
        }
        return read;
    }

    /** Call this after {@link #takeRead}. */
    Set<String> takeChangedProperties() {
        Map<Object, Object> now = new HashMap<>(System.getProperties());
        READ.remove(ALL);
        Set<String> changed = new HashSet<>();
        for (Map<Object, Object> side : properties == null ? Arrays.<Map<Object, Object>>asList() : Arrays.asList(now, properties)) {
            for (Object name : side.keySet()) {
                if (name instanceof String && Heap.identity(now.get(name)) != Heap.identity(properties.get(name))) {
                    changed.add((String) name);
                }
            }
        }
        properties = now;
        // The JDK sets this as it first needs it.
        changed.remove("user.timezone");
        return changed;
    }

    /** Whether the default locale or time zone differs from the last time. Any code may use those. */
    boolean haveSettingsChanged() {
        Object before = settings;
        settings = Arrays.asList(Locale.getDefault(), Locale.getDefault(Locale.Category.FORMAT));
        String earlier = zone;
        try {
            // To ask for it would set it.
            TimeZone known = (TimeZone) Layout.open(TimeZone.class.getDeclaredField("defaultTimeZone")).get(null);
            zone = known == null ? zone : known.getID();
        } catch (ReflectiveOperationException | RuntimeException elsewhere) {
            zone = TimeZone.getDefault().getID();
        }
        // The JDK notes the machine's own zone there as it first looks it up.
        boolean isMachines = earlier == null && (zone == null || zone.equals(properties.get("user.timezone")));
        return before != null && !before.equals(settings) || !isMachines && !zone.equals(earlier);
    }
}
