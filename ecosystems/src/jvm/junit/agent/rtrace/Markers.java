package rtrace;

import java.io.File;
import java.nio.charset.StandardCharsets;

/** Version 1 of the marker protocol. */
public final class Markers {
    static final String PREFIX = "/dev/null/rtrace/1/";
    private static final int PIECE = 3800;
    private static final char[] DIGITS = "0123456789abcdef".toCharArray();

    private static volatile boolean wasRefused;

    private Markers() {}

    /** {@code fields} holds each key, and then its value. */
    static StringBuilder spell(String verb, String... fields) {
        StringBuilder text = new StringBuilder(verb);
        for (int at = 0; at < fields.length; at += 2) {
            escape(fields[at + 1], text.append('/').append(fields[at]).append('='));
        }
        return text;
    }

    public static void mark(String verb, String... fields) {
        StringBuilder text = spell(verb, fields);
        int start = 0;
        while (text.length() - start > PIECE) {
            int end = start + PIECE;
            // Java would drop a slash at either end of a piece.
            while (text.charAt(end - 1) == '/' || text.charAt(end) == '/') {
                end--;
            }
            send("more/" + text.substring(start, end));
            start = end;
        }
        send(text.substring(start));
    }

    /** Only ASCII gets through in every locale. */
    private static void escape(String value, StringBuilder text) {
        for (byte part : value.getBytes(StandardCharsets.UTF_8)) {
            if (part > ' ' && part != '%' && part != '/') {
                text.append((char) part);
            } else {
                text.append('%').append(DIGITS[part >> 4 & 0xf]).append(DIGITS[part & 0xf]);
            }
        }
    }

    private static void send(String text) {
        try {
            if (wasRefused) {
                new File(PREFIX + "gap/message=a security manager stopped the agent").exists();
                wasRefused = false;
            }
            new File(PREFIX + text).exists();
        } catch (SecurityException refused) {
            wasRefused = true;
        }
    }
}
