package rtrace;

import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;

/**
 * Hands class files to ASM, which refuses a version that is newer than itself. Most releases of Java
 * change only the number, so ASM sees an older one. It still throws at a constant, an instruction or
 * a frame that it does not know, and then the class stays as it is.
 */
final class ClassFile {
    /** Where the minor version starts. The major one follows. */
    private static final int VERSION = 4;
    /** ASM refuses previews of the newest version that it knows. */
    private static final int SURELY_KNOWN = Opcodes.V27;

    private ClassFile() {}

    static ClassReader read(byte[] bytes) {
        if (bytes[VERSION + 2] == 0 && (bytes[VERSION + 3] & 0xff) <= SURELY_KNOWN) {
            return new ClassReader(bytes);
        }
        byte[] older = bytes.clone();
        System.arraycopy(new byte[] {0, 0, 0, SURELY_KNOWN}, 0, older, VERSION, 4);
        return new ClassReader(older);
    }

    /** The written class, with the version of the original. */
    static byte[] write(ClassWriter writer, byte[] original) {
        byte[] bytes = writer.toByteArray();
        System.arraycopy(original, VERSION, bytes, VERSION, 4);
        return bytes;
    }
}
