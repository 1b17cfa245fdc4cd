package rtrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.CRC32;

/** The list of tests to skip, from {@code rtrace select -- CMD}. */
public final class Selection {
    private final String folder;
    private final long shard;
    private final long shards;
    private final Map<String, Boolean> known = new HashMap<>();

    private Selection(String folder, String[] fields) {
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
            String[] fields = new String(Run.read(folder + "/selection"), UTF_8).split("\0", -1);
            return fields[0].equals("1") ? new Selection(folder, fields) : null;
        } catch (IOException | RuntimeException unusable) {
            return null;
        }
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
        try (OutputStream seen = new FileOutputStream(folder + "/seen", true)) {
            seen.write(key(unit, id).getBytes(UTF_8));
        } catch (IOException unwritable) {
            // Only the summary needs this.
        }
    }
}
