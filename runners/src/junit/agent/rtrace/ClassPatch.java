package rtrace;

/**
 * Wraps methods of a class file. The method gets a private name, and a new one takes its place. The
 * new code has no branch, so it needs no stack map, and no old code moves.
 */
final class ClassPatch extends ClassFile {
    private static final int DUP = 0x59, POP = 0x57, INVOKEVIRTUAL = 0xb6, INVOKESPECIAL = 0xb7;
    private static final int NEW = 0xbb, CHECKCAST = 0xc0, ARETURN = 0xb0, RETURN = 0xb1;
    private static final String HOOKS = "rtrace/Hooks";

    private final Bytes newMethods = new Bytes();
    private int methodCount;

    ClassPatch(byte[] bytes) {
        super(bytes);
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
        Bytes methods = new Bytes().u2(methodCount).part(file.array(), methodsStart + 2, methodsEnd);
        return newMethods.size() == 0 ? null : with(methods.all(newMethods));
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
}
