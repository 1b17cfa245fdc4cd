package rtrace;

import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * Adds code to methods of a class. The class keeps its members, so reflection sees no change. The new
 * code has no branch, so the old frames hold, and ASM loads no class to work out others.
 */
abstract class Patch extends ClassVisitor implements Opcodes {
    /** What the code at a method's start may put on the stack. */
    private static final int STACK = 3;

    Patch() {
        super(ASM9);
    }

    /** Whether to change this method. The others are copied as they are. */
    abstract boolean takes(int access, String name, String type);

    void atStart(MethodVisitor code, int access, String name, String type) {}

    /** What the method's own code passes through on its way to {@code code}. */
    MethodVisitor within(MethodVisitor code, String name) {
        return code;
    }

    /** Runs with the object that the method returns on the stack, and may put one more there. */
    void atResult(MethodVisitor code, String name, String type) {}

    /** Null if ASM does not understand the class, or a method or the class would be too large. */
    final byte[] apply(byte[] bytes) {
        try {
            ClassReader reader = ClassFile.read(bytes);
            ClassWriter writer = new ClassWriter(reader, 0);
            cv = writer;
            reader.accept(this, 0);
            return ClassFile.write(writer, bytes);
        } catch (RuntimeException unchanged) {
            return null;
        }
    }

    static void call(MethodVisitor code, String owner, String name, String type) {
        code.visitMethodInsn(INVOKESTATIC, owner, name, type, false);
    }

    @Override
    public final MethodVisitor visitMethod(
        int access, String name, String type, String signature, String[] exceptions) {
        MethodVisitor code = super.visitMethod(access, name, type, signature, exceptions);
        return !takes(access, name, type) ? code : within(new MethodVisitor(ASM9, code) {
            @Override
            public void visitCode() {
                code.visitCode();
                atStart(code, access, name, type);
            }

            @Override
            public void visitInsn(int instruction) {
                if (instruction == ARETURN) {
                    atResult(code, name, type);
                }
                code.visitInsn(instruction);
            }

            @Override
            public void visitMaxs(int stack, int locals) {
                code.visitMaxs(Math.max(STACK, stack + 2), locals);
            }
        }, name);
    }
}
