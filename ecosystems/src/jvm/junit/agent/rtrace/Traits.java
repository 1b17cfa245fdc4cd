package rtrace;

import java.nio.charset.StandardCharsets;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** What a class file tells of the class, on its way to another visitor. */
final class Traits extends ClassVisitor implements Opcodes {
    private static final int UTF8 = 1;
    private static final String VALUES = "String Boolean Byte Character Short Integer Long Float Double Class"
        + " BigDecimal BigInteger Charset Duration File Path Pattern Log Logger ";

    private final String ownType;
    private boolean hasInstance;
    private boolean isMutable;
    private boolean usesState;

    Traits(String name, ClassVisitor next) {
        super(ASM9, next);
        ownType = "L" + name + ";";
    }

    static boolean hasTests(byte[] bytes) {
        ClassReader reader = ClassFile.read(bytes);
        for (int constant = 1; constant < reader.getItemCount(); constant++) {
            int at = reader.getItem(constant);
            if (at > 0 && bytes[at - 1] == UTF8 && bytes[at + 2] == 'L') {
                String text = new String(bytes, at + 2, reader.readUnsignedShort(at), StandardCharsets.ISO_8859_1);
                if (text.startsWith("Lorg/junit/") && text.contains("Test")) {
                    return true;
                }
            }
        }
        return false;
    }

    /** Whether it could answer one test with what it computed for another. */
    boolean keepsState() {
        return hasInstance && isMutable || usesState;
    }

    @Override
    public FieldVisitor visitField(int access, String name, String kind, String signature, Object value) {
        if ((access & ACC_STATIC) != 0) {
            hasInstance |= kind.equals(ownType);
        } else {
            isMutable |= (access & ACC_FINAL) == 0 || !isValue(kind);
        }
        return super.visitField(access, name, kind, signature, value);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] exceptions) {
        MethodVisitor code = super.visitMethod(access, name, type, signature, exceptions);
        return usesState || name.equals("<clinit>") ? code : new MethodVisitor(ASM9, code) {
            @Override
            public void visitFieldInsn(int instruction, String owner, String field, String kind) {
                boolean isCompilers = field.startsWith("$");
                usesState |= !isCompilers
                    && (instruction == PUTSTATIC || instruction == GETSTATIC && !isPlain(owner, kind));
                code.visitFieldInsn(instruction, owner, field, kind);
            }
        };
    }

    /** A class with an instance of itself answers for that. */
    private static boolean isPlain(String owner, String kind) {
        return isValue(kind) || owner.startsWith("java/") || kind.equals("L" + owner + ";");
    }

    private static boolean isValue(String kind) {
        String last = kind.substring(kind.lastIndexOf('/') + 1, kind.length() - 1);
        boolean isStandard = kind.startsWith("Ljava/") || kind.startsWith("L") && last.startsWith("Log");
        return kind.length() == 1 || isStandard && (" " + VALUES).contains(" " + last + " ");
    }
}
