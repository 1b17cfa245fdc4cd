package rtrace;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** A class file that can gain constants, and be written with other methods. */
class ClassFile {
    static final int UTF8 = 1, INTEGER = 3, CLASS = 7, STRING = 8, FIELD = 9, METHOD = 10;
    static final int NAME_AND_TYPE = 12;
    static final int PUBLIC = 0x1, PRIVATE = 0x2, STATIC = 0x8, FINAL = 0x10, SYNTHETIC = 0x1000;
    static final int ALOAD_0 = 0x2a, ALOAD_1 = 0x2b, LDC_W = 0x13, INVOKESTATIC = 0xb8;

    final ByteBuffer file;
    /** Where each entry of the constant pool starts. */
    final int[] entries;
    final int poolEnd;
    final int fieldsStart;
    final int methodsStart;
    final int methodsEnd;
    private final Bytes newEntries = new Bytes();
    private int entryCount;

    ClassFile(byte[] bytes) {
        file = ByteBuffer.wrap(bytes.clone());
        entryCount = u2(8);
        entries = new int[entryCount];
        int at = 10;
        for (int entry = 1; entry < entryCount; entry++) {
            entries[entry] = at;
            int size = entrySize(at);
            // A long or a double takes two numbers.
            entry += size == 9 && file.get(at) != UTF8 ? 1 : 0;
            at += size;
        }
        poolEnd = at;
        fieldsStart = poolEnd + 8 + 2 * u2(poolEnd + 6);
        methodsStart = skipMembers(fieldsStart);
        methodsEnd = skipMembers(methodsStart);
    }

    /** Null if there are too many constants. {@code methods} starts with their number. */
    byte[] with(Bytes methods) {
        byte[] old = file.array();
        Bytes all = new Bytes().part(old, 0, 8).u2(entryCount).part(old, 10, poolEnd).all(newEntries);
        all.part(old, poolEnd, methodsStart).all(methods).part(old, methodsEnd, old.length);
        return entryCount > 0xffff ? null : all.toByteArray();
    }

    /** Where a method's Code attribute starts, or -1. */
    int codeOf(int method) {
        int end = skipMember(method);
        for (int at = method + 8; at < end; at += 6 + file.getInt(at + 2)) {
            if (text(u2(at)).equals("Code")) {
                return at;
            }
        }
        return -1;
    }

    /** 0 if there is no such entry. */
    int tag(int entry) {
        return entry < entries.length && entries[entry] > 0 ? file.get(entries[entry]) : 0;
    }

    int add(Bytes entry) {
        newEntries.all(entry);
        return entryCount++;
    }

    int utf8(String ascii) {
        byte[] bytes = ascii.getBytes(StandardCharsets.ISO_8859_1);
        return add(new Bytes().u1(UTF8).u2(bytes.length).part(bytes, 0, bytes.length));
    }

    int type(String name) {
        return add(new Bytes().u1(CLASS).u2(utf8(name)));
    }

    int method(int owner, String name, String type) {
        int both = add(new Bytes().u1(NAME_AND_TYPE).u2(utf8(name)).u2(utf8(type)));
        return add(new Bytes().u1(METHOD).u2(owner).u2(both));
    }

    /** Entries that this patch added read as empty. */
    String text(int entry) {
        if (entry >= entries.length) {
            return "";
        }
        int at = entries[entry];
        return new String(file.array(), at + 3, u2(at + 1), StandardCharsets.ISO_8859_1);
    }

    int u2(int at) {
        return file.getShort(at) & 0xffff;
    }

    private int entrySize(int at) {
        // By tag. The text of a UTF8 entry comes on top, and 0 stands for no known tag.
        final int[] sizes = {0, 3, 0, 5, 5, 9, 9, 3, 3, 5, 5, 5, 5, 0, 0, 4, 3, 5, 5, 3, 3};
        int tag = file.get(at) & 0xff;
        if (tag >= sizes.length || sizes[tag] == 0) {
            throw new IllegalArgumentException("unknown constant of kind " + tag);
        }
        return sizes[tag] + (tag == UTF8 ? u2(at + 1) : 0);
    }

    int skipMembers(int start) {
        int at = start + 2;
        for (int left = u2(start); left > 0; left--) {
            at = skipMember(at);
        }
        return at;
    }

    int skipMember(int start) {
        int at = start + 8;
        for (int left = u2(start + 6); left > 0; left--) {
            at += 6 + file.getInt(at + 2);
        }
        return at;
    }
}
