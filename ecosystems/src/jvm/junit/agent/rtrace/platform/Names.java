package rtrace.platform;

import java.util.List;
import java.util.Optional;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.UniqueId;
import org.junit.platform.engine.UniqueId.Segment;
import org.junit.platform.engine.support.descriptor.MethodSource;

/** What counts as one test, and its ID. */
final class Names {
    static final String JUPITER = "junit-jupiter";
    static final String VINTAGE = "junit-vintage";

    private Names() {}

    /** A method is one test, with all its invocations and dynamic tests. */
    static boolean isTest(boolean runnerSaysSo, Optional<TestSource> source) {
        return runnerSaysSo || source.orElse(null) instanceof MethodSource;
    }

    /** The innermost engine, since a suite holds others. */
    static String engine(UniqueId id) {
        String engine = "";
        for (Segment segment : id.getSegments()) {
            engine = segment.getType().equals("engine") ? segment.getValue() : engine;
        }
        return engine;
    }

    /** Such as {@code shop.CartTest$Empty#adds(int)}. An unfamiliar ID stays as JUnit has it. */
    static String of(UniqueId id) {
        List<Segment> segments = id.getSegments();
        String engine = engine(id);
        StringBuilder name = new StringBuilder();
        String runner = "";
        for (int at = 0; at < segments.size(); at++) {
            String value = segments.get(at).getValue();
            boolean isLast = at == segments.size() - 1;
            switch (engine + " " + segments.get(at).getType()) {
            case JUPITER + " engine":
            case VINTAGE + " engine":
                break;
            case JUPITER + " suite":
            case VINTAGE + " suite":
                name.append(value).append('/');
                break;
            case JUPITER + " class-template-invocation":
                break;
            case JUPITER + " class":
            case JUPITER + " class-template":
                name.append(value);
                break;
            case JUPITER + " nested-class":
            case JUPITER + " nested-class-template":
                name.append('$').append(value);
                break;
            case JUPITER + " method":
            case JUPITER + " test-template":
            case JUPITER + " test-factory":
                name.append('#').append(less(value, "()"));
                break;
            case VINTAGE + " runner":
                name.append(value);
                runner = "(" + value + ")";
                break;
            case VINTAGE + " test":
                name.append(isLast ? '#' : '/').append(less(value, runner));
                break;
            default:
                return id.toString();
            }
        }
        return name.length() == 0 ? id.toString() : name.toString();
    }

    private static String less(String text, String end) {
        return text.endsWith(end) ? text.substring(0, text.length() - end.length()) : text;
    }
}
