package rtrace;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * Wraps methods of a class file. The method gets a private name, and a new one takes its place. The
 * new code has no branch, so it needs no stack map, and no old code moves.
 */
final class ClassPatch {
    private static final int UTF8 = 1, CLASS = 7, STRING = 8, METHOD = 10, NAME_AND_TYPE = 12;
    private static final int PUBLIC = 0x1, PRIVATE = 0x2, STATIC = 0x8, SYNTHETIC = 0x1000;
    private static final int ALOAD_0 = 0x2a, ALOAD_1 = 0x2b, DUP = 0x59, POP = 0x57, LDC_W = 0x13;
    private static final int INVOKEVIRTUAL = 0xb6, INVOKESPECIAL = 0xb7, INVOKESTATIC = 0xb8;
    private static final int NEW = 0xbb, CHECKCAST = 0xc0, ARETURN = 0xb0, RETURN = 0xb1;
    private static final String HOOKS = "rtrace/Hooks";

    private final ByteBuffer file;
    /** Where each entry of the constant pool starts. */
    private final int[] entries;
    private final int poolEnd;
    private final int methodsStart;
    private final int methodsEnd;
    private final Bytes newEntries = new Bytes();
    private final Bytes newMethods = new Bytes();
    private int entryCount;
    private int methodCount;

    ClassPatch(byte[] bytes) {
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
        methodsStart = skipMembers(poolEnd + 8 + 2 * u2(poolEnd + 6));
        methodsEnd = skipMembers(methodsStart);
        methodCount = u2(methodsStart);
    }

    /** Gives the getter's result and its object to a hook, whose answer is the new result. */
    ClassPatch passResult(String getter, String hook) {
        int method = find(getter, "()L", PUBLIC);
        if (method < 0) {
            return this;
        }
        String type = text(u2(method + 4));
        String hookType = "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
        Bytes code = new Bytes().u1(ALOAD_0).u1(INVOKESPECIAL).u2(hidden(method)).u1(ALOAD_0);
        code.u1(INVOKESTATIC).u2(method(type(HOOKS), hook, hookType));
        code.u1(CHECKCAST).u2(type(type.substring(3, type.length() - 1))).u1(ARETURN);
        return replace(method, code);
    }

    /** Has a hook rewrite the arguments of {@code main}. */
    ClassPatch passArguments(String hook) {
        int method = find("main", "([Ljava/lang/String;)V", PUBLIC | STATIC);
        if (method < 0) {
            return this;
        }
        String hookType = "([Ljava/lang/String;)[Ljava/lang/String;";
        Bytes code = new Bytes().u1(ALOAD_0).u1(INVOKESTATIC).u2(method(type(HOOKS), hook, hookType));
        return replace(method, code.u1(INVOKESTATIC).u2(hidden(method)).u1(RETURN));
    }

    /**
     * Sends a marker before a method that takes an object and returns one. This calls only the JDK,
     * so it works in any class loader.
     */
    ClassPatch markBefore(String name, String parameters, String verb) {
        int method = find(name, parameters + "L", PUBLIC);
        if (method < 0) {
            return this;
        }
        int path = type("java/io/File");
        Bytes code = new Bytes().u1(NEW).u2(path).u1(DUP);
        code.u1(LDC_W).u2(add(new Bytes().u1(STRING).u2(utf8(Markers.PREFIX + verb))));
        code.u1(INVOKESPECIAL).u2(method(path, "<init>", "(Ljava/lang/String;)V"));
        code.u1(INVOKEVIRTUAL).u2(method(path, "exists", "()Z")).u1(POP);
        code.u1(ALOAD_0).u1(ALOAD_1).u1(INVOKESPECIAL).u2(hidden(method)).u1(ARETURN);
        return replace(method, code);
    }

    /** Null if nothing was wrapped. */
    byte[] toBytes() {
        if (newMethods.size() == 0 || entryCount > 0xffff) {
            return null;
        }
        byte[] old = file.array();
        return new Bytes()
            .part(old, 0, 8)
            .u2(entryCount)
            .part(old, 10, poolEnd)
            .all(newEntries)
            .part(old, poolEnd, methodsStart)
            .u2(methodCount)
            .part(old, methodsStart + 2, methodsEnd)
            .all(newMethods)
            .part(old, methodsEnd, old.length)
            .toByteArray();
    }

    /** Where a method with code and these flags starts, or -1. */
    private int find(String name, String typeStart, int flags) {
        final int nativeOrAbstract = 0x500;
        for (int at = methodsStart + 2; at < methodsEnd; at = skipMember(at)) {
            if ((u2(at) & (PUBLIC | STATIC | SYNTHETIC | nativeOrAbstract)) == flags
                && text(u2(at + 2)).equals(name) && text(u2(at + 4)).startsWith(typeStart)) {
                return at;
            }
        }
        return -1;
    }

    private String hiddenName(int method) {
        return "rtrace$" + text(u2(method + 2));
    }

    private int hidden(int method) {
        return method(u2(poolEnd + 2), hiddenName(method), text(u2(method + 4)));
    }

    private ClassPatch replace(int method, Bytes code) {
        final int stack = 3, locals = 2, visibility = 0x7;
        newMethods.part(file.array(), method, method + 6).u2(1).u2(utf8("Code")).u4(12 + code.size());
        newMethods.u2(stack).u2(locals).u4(code.size()).all(code).u2(0).u2(0);
        methodCount++;
        file.putShort(method + 2, (short) utf8(hiddenName(method)));
        file.putShort(method, (short) (u2(method) & ~visibility | PRIVATE | SYNTHETIC));
        return this;
    }

    private int add(Bytes entry) {
        newEntries.all(entry);
        return entryCount++;
    }

    private int utf8(String ascii) {
        byte[] bytes = ascii.getBytes(StandardCharsets.ISO_8859_1);
        return add(new Bytes().u1(UTF8).u2(bytes.length).part(bytes, 0, bytes.length));
    }

    private int type(String name) {
        return add(new Bytes().u1(CLASS).u2(utf8(name)));
    }

    private int method(int owner, String name, String type) {
        int both = add(new Bytes().u1(NAME_AND_TYPE).u2(utf8(name)).u2(utf8(type)));
        return add(new Bytes().u1(METHOD).u2(owner).u2(both));
    }

    /** Entries that this patch added read as empty. */
    private String text(int entry) {
        if (entry >= entries.length) {
            return "";
        }
        int at = entries[entry];
        return new String(file.array(), at + 3, u2(at + 1), StandardCharsets.ISO_8859_1);
    }

    private int u2(int at) {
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

    private int skipMembers(int start) {
        int at = start + 2;
        for (int left = u2(start); left > 0; left--) {
            at = skipMember(at);
        }
        return at;
    }

    private int skipMember(int start) {
        int at = start + 8;
        for (int left = u2(start + 6); left > 0; left--) {
            at += 6 + file.getInt(at + 2);
        }
        return at;
    }

    private static final class Bytes extends ByteArrayOutputStream {
        Bytes u1(int value) {
            write(value);
            return this;
        }

        Bytes u2(int value) {
            return u1(value >> 8).u1(value);
        }

        Bytes u4(int value) {
            return u2(value >> 16).u2(value);
        }

        Bytes part(byte[] bytes, int start, int end) {
            write(bytes, start, end - start);
            return this;
        }

        Bytes all(Bytes other) {
            return part(other.buf, 0, other.count);
        }
    }
}
