package rtrace;

/** What a class file tells of the class. */
final class Traits {
    private static final int GETSTATIC = 0xb2, PUTSTATIC = 0xb3;
    private static final String VALUES = "String Boolean Byte Character Short Integer Long Float Double Class"
        + " BigDecimal BigInteger Charset Duration File Path Pattern Log Logger ";

    private Traits() {}

    static boolean hasTests(ClassFile type) {
        for (int entry = 1; entry < type.entries.length; entry++) {
            String text = type.tag(entry) == ClassFile.UTF8 ? type.text(entry) : "";
            if (text.startsWith("Lorg/junit/") && text.indexOf("Test") > 0) {
                return true;
            }
        }
        return false;
    }

    /** Whether it could answer one test with what it computed for another. */
    static boolean keepsState(ClassFile type, String name) {
        boolean hasInstance = false;
        boolean isMutable = false;
        for (int at = type.fieldsStart + 2; at < type.methodsStart; at = type.skipMember(at)) {
            String kind = type.text(type.u2(at + 4));
            if ((type.u2(at) & ClassFile.STATIC) != 0) {
                hasInstance |= kind.equals("L" + name + ";");
            } else {
                isMutable |= (type.u2(at) & ClassFile.FINAL) == 0 || !isValue(kind);
            }
        }
        boolean keeps = hasInstance && isMutable;
        for (int at = type.methodsStart + 2; at < type.methodsEnd && !keeps; at = type.skipMember(at)) {
            int code = type.codeOf(at);
            keeps = code >= 0 && !type.text(type.u2(at + 2)).equals("<clinit>")
                && usesState(type, code + 14, code + 14 + type.file.getInt(code + 10));
        }
        return keeps;
    }

    /** An operand may be mistaken for an instruction, which only selects more. */
    private static boolean usesState(ClassFile type, int start, int end) {
        byte[] bytes = type.file.array();
        for (int at = start; at + 2 < end; at++) {
            int instruction = bytes[at] & 0xff;
            if (instruction != GETSTATIC && instruction != PUTSTATIC || type.tag(type.u2(at + 1)) != ClassFile.FIELD) {
                continue;
            }
            int field = type.entries[type.u2(at + 1)];
            int nameAndKind = type.entries[type.u2(field + 3)];
            String owner = type.text(type.u2(type.entries[type.u2(field + 1)] + 1));
            String kind = type.text(type.u2(nameAndKind + 3));
            boolean isCompilers = type.text(type.u2(nameAndKind + 1)).startsWith("$");
            // A class with an instance of itself answers for that.
            boolean isPlain = isValue(kind) || owner.startsWith("java/") || kind.equals("L" + owner + ";");
            if (!isCompilers && (instruction == PUTSTATIC || !isPlain)) {
                return true;
            }
        }
        return false;
    }

    private static boolean isValue(String kind) {
        String last = kind.substring(kind.lastIndexOf('/') + 1, kind.length() - 1);
        boolean isStandard = kind.startsWith("Ljava/") || kind.startsWith("L") && last.startsWith("Log");
        return kind.length() == 1 || isStandard && (" " + VALUES).contains(" " + last + " ");
    }
}
