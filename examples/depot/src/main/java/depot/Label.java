package depot;

final class Label {
    private Label() {}

    static String of(String item, int cents) {
        return String.format("%s: %d.%02d", item, cents / 100, cents % 100);
    }
}
