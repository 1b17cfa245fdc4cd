package rtrace;

import java.util.HashSet;
import java.util.Set;

/** What a scope leaves behind, so that a selected run can be held against the recording. */
final class Effects {
    /** A slot that any test can reach. */
    static final String EVERYTHING = "the default locale or time zone";
    private static final Set<String> TOLD = new HashSet<>();

    private Effects() {}

    static synchronized void forget() {
        TOLD.clear();
    }

    /** Each is the name of a root. */
    static synchronized void tell(Set<String> reached, Set<String> written) {
        String[] scope = Scopes.innermost();
        Selection selection = Run.selection();
        StringBuilder names = new StringBuilder();
        for (String root : reached) {
            if (TOLD.add(root)) {
                names.append(names.length() == 0 ? "" : "\0").append(root);
                if (selection != null && scope != null && selection.isWrittenBySkippedTest(root)) {
                    selection.reportEffect("reached", scope, "slot", root);
                }
            }
        }
        if (Run.isRecording && names.length() > 0) {
            Markers.mark("roots", "names", names.toString());
        }
        for (String root : scope == null ? new HashSet<String>() : written) {
            // No other scope has this value, so a write is new unless this one made it when it was recorded.
            String value = scope[1];
            String[] fields = {"slot", root, "holder", root, "value", value, "names", root.equals(EVERYTHING) ? "" : root};
            if (Run.isRecording) {
                Markers.mark("wrote", fields);
            }
            if (selection != null) {
                selection.reportEffect("wrote", scope, fields);
            }
        }
    }
}
