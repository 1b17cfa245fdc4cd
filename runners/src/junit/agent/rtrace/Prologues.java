package rtrace;

/** Puts a call at the start of methods. The class keeps its members, so reflection sees no change. */
abstract class Prologues extends ClassFile {
    /** A switch is aligned to four bytes, so the old code must move by a multiple of that. */
    private static final int SHIFT = 8;
    private static final int STACK = 2;
    private static final int OBJECT = 7, UNINITIALISED = 8;
    private static final int ONE_ITEM = 64, ONE_ITEM_WIDE = 247, SAME_WIDE = 251, FULL = 255;

    Prologues(byte[] bytes) {
        super(bytes);
    }

    /** At most eight bytes of code with no branch, or null to leave the method as it is. */
    abstract Bytes prologue(String name, String type);

    /** Null if a method or the class would be too large. */
    final byte[] toBytes() {
        byte[] old = file.array();
        Bytes methods = new Bytes().u2(u2(methodsStart));
        for (int at = methodsStart + 2; at < methodsEnd; at = skipMember(at)) {
            int code = codeOf(at);
            Bytes prologue = code < 0 ? null : prologue(text(u2(at + 2)), text(u2(at + 4)));
            if (prologue == null) {
                methods.part(old, at, skipMember(at));
            } else if (file.getInt(code + 10) + SHIFT > 0xffff) {
                return null;
            } else {
                Bytes moved = move(code + 6, prologue);
                methods.part(old, at, code + 2).u4(moved.size()).all(moved);
                methods.part(old, code + 6 + file.getInt(code + 2), skipMember(at));
            }
        }
        return with(methods);
    }

    private Bytes move(int start, Bytes prologue) {
        int length = file.getInt(start + 4);
        int at = start + 8 + length;
        Bytes code = new Bytes().u2(Math.max(STACK, u2(start))).u2(u2(start + 2)).u4(length + SHIFT);
        code.all(prologue).part(new byte[SHIFT], prologue.size(), SHIFT).part(file.array(), start + 8, at);
        int handlers = u2(at);
        code.u2(handlers);
        for (at += 2; handlers-- > 0; at += 8) {
            code.u2(u2(at) + SHIFT).u2(u2(at + 2) + SHIFT).u2(u2(at + 4) + SHIFT).u2(u2(at + 6));
        }
        int attributes = u2(at);
        code.u2(attributes);
        for (at += 2; attributes-- > 0; at += 6 + file.getInt(at + 2)) {
            Bytes attribute = attribute(text(u2(at)), at + 6, at + 6 + file.getInt(at + 2));
            code.u2(u2(at)).u4(attribute.size()).all(attribute);
        }
        return code;
    }

    /** The JVM reads no other attribute of code. */
    private Bytes attribute(String name, int start, int end) {
        if (name.equals("StackMapTable")) {
            return frames(start, end);
        }
        boolean hasLengths = name.equals("LocalVariableTable") || name.equals("LocalVariableTypeTable");
        if (!hasLengths && !name.equals("LineNumberTable")) {
            return new Bytes().part(file.array(), start, end);
        }
        Bytes table = new Bytes().u2(u2(start));
        for (int at = start + 2, size = hasLengths ? 10 : 4; at < end; at += size) {
            boolean isFirst = u2(at) == 0;
            table.u2(isFirst ? 0 : u2(at) + SHIFT).u2(u2(at + 2) + (isFirst && hasLengths ? SHIFT : 0));
            table.part(file.array(), at + 4, at + size);
        }
        return table;
    }

    /** Each frame's place is relative to the last, so only the first moves. All become wide ones. */
    private Bytes frames(int start, int end) {
        Bytes frames = new Bytes().u2(u2(start));
        for (int at = start + 2, shift = SHIFT; at < end; shift = 0) {
            int kind = file.get(at++) & 0xff;
            if (kind < ONE_ITEM_WIDE) {
                int distance = kind % ONE_ITEM;
                kind = kind < ONE_ITEM ? SAME_WIDE : ONE_ITEM_WIDE;
                frames.u1(kind).u2(distance + shift);
            } else {
                frames.u1(kind).u2(u2(at) + shift);
                at += 2;
            }
            if (kind == FULL) {
                at = types(frames.u2(u2(at)), at + 2, u2(at));
                at = types(frames.u2(u2(at)), at + 2, u2(at));
            } else {
                at = types(frames, at, kind == ONE_ITEM_WIDE ? 1 : kind - SAME_WIDE);
            }
        }
        return frames;
    }

    private int types(Bytes frames, int start, int count) {
        int at = start;
        for (int left = count; left > 0; left--) {
            int tag = file.get(at++);
            frames.u1(tag);
            if (tag == OBJECT || tag == UNINITIALISED) {
                frames.u2(u2(at) + (tag == OBJECT ? 0 : SHIFT));
                at += 2;
            }
        }
        return at;
    }
}
