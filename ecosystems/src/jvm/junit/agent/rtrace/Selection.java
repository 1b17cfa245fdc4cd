package rtrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.zip.CRC32;

/** The list of tests to skip, from {@code rtrace select -- CMD}. */
public final class Selection {
    /** In seconds. */
    private static final int PATIENCE = 300;

    private final String folder;
    private final Set<String> slots = new HashSet<>();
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
        if (new File(folder, "slots").exists()) {
            slots.addAll(Arrays.asList(fields(folder + "/slots")));
        }
        this.folder = folder;
        shard = Long.parseLong(fields[1]);
        shards = Math.max(1, Long.parseLong(fields[2]));
        for (int at = 3; at + 2 < fields.length; at += 3) {
            known.put(key(fields[at + 1], fields[at + 2]), !fields[at].equals("skip"));
        }
    }

    /** Null if there is no usable list. With a launch, it asks for the one that fits that. */
    static Selection read(String folder, String[] launch) {
        try {
            String[] fields = fields(launch == null ? folder + "/selection" : ask(folder, launch));
            return fields[0].equals("1") ? new Selection(folder, fields) : null;
        } catch (IOException | RuntimeException unusable) {
            return null;
        }
    }

    /** Gives the file that holds the answer, or else the first list. */
    private static String ask(String folder, String[] launch) {
        try {
            // It has the variables, so only its owner may read it.
            Path draft = Files.createTempFile(Paths.get(folder), "launch-", "");
            Files.write(draft, Markers.spell("launch", launch).toString().getBytes(UTF_8));
            Files.move(draft, Paths.get(draft + ".request"));
            for (int left = PATIENCE * 200; left > 0 && new File(folder, "asks").exists(); left--) {
                if (new File(draft + ".answer").exists()) {
                    return draft + ".answer";
                }
                Thread.sleep(5);
            }
        } catch (IOException unwritable) {
            return folder + "/selection";
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        return folder + "/selection";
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

    boolean isWrittenBySkippedTest(String slot) {
        return slots.contains(slot);
    }

    /** {@code scope} is a kind, an ID and a unit. */
    void reportEffect(String verb, String[] scope, String... fields) {
        if (new File(folder, "effects").exists()) {
            CharSequence own = Markers.spell(verb, "kind", scope[0], "id", scope[1], "unit", scope[2]);
            append("/effects", own.toString() + Markers.spell("", fields) + "\0");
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
