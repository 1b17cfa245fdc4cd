package rtrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.zip.CRC32;

/** The list of tests to skip, from {@code rtrace select -- CMD}. */
public final class Selection {
    private final String folder;
    private final long shard;
    private final long shards;
    private final Map<String, Boolean> known = new HashMap<>();
    private final Map<String, Integer> ranks = new HashMap<>();
    private final Set<String> fixed = new HashSet<>();
    private final boolean wantsOutcomes;

    private Selection(String folder, String[] fields) throws IOException {
        wantsOutcomes = new File(folder, "outcomes").exists();
        String[] order = new File(folder, "order").exists() ? fields(folder + "/order") : new String[0];
        for (int at = 0; at + 2 < order.length; at += 3) {
            ranks.put(key(order[at + 1], order[at + 2]), at);
            if (order[at].equals("fixed")) {
                fixed.add(key(order[at + 1], order[at + 2]));
            }
        }
        this.folder = folder;
        shard = Long.parseLong(fields[1]);
        shards = Math.max(1, Long.parseLong(fields[2]));
        for (int at = 3; at + 2 < fields.length; at += 3) {
            known.put(key(fields[at + 1], fields[at + 2]), !fields[at].equals("skip"));
        }
    }

    /** Null if there is no usable list. */
    static Selection read(String folder) {
        try {
            String[] fields = fields(folder + "/selection");
            return fields[0].equals("1") ? new Selection(folder, fields) : null;
        } catch (IOException | RuntimeException unusable) {
            return null;
        }
    }

    private static String[] fields(String path) throws IOException {
        return new String(Run.read(path), UTF_8).split("\0", -1);
    }

    private static String key(String unit, String id) {
        return unit + '\0' + id + '\0';
    }

    public boolean runs(String unit, String id) {
        Boolean verdict = known.get(key(unit, id));
        if (verdict != null) {
            return verdict;
        }
        CRC32 hash = new CRC32();
        hash.update(key(unit, id).getBytes(UTF_8));
        return hash.getValue() % shards + 1 == shard;
    }

    /** Tells rtrace that the test exists. */
    public void meet(String unit, String id) {
        append("/seen", key(unit, id));
    }

    /** Tells rtrace how a test ended, if it cannot hear markers. */
    public void report(String unit, String id, String outcome) {
        if (wantsOutcomes) {
            append("/outcomes", Markers.spell("end", "unit", unit, "id", id, "outcome", outcome) + "\0");
        }
    }

    public boolean hasOrder() {
        return !ranks.isEmpty();
    }

    /** A new test comes first, and one that is skipped last. */
    public int rank(String unit, String id) {
        return ranks.getOrDefault(key(unit, id), known.containsKey(key(unit, id)) ? Integer.MAX_VALUE : -1);
    }

    public boolean isFixed(String unit, String id) {
        return fixed.contains(key(unit, id));
    }

    private void append(String name, String text) {
        try (OutputStream file = new FileOutputStream(folder + name, true)) {
            file.write(text.getBytes(UTF_8));
        } catch (IOException | SecurityException unwritable) {
            // Only the summary and the history need this.
        }
    }
}
