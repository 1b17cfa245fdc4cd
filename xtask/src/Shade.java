import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.commons.ClassRemapper;
import org.objectweb.asm.commons.Remapper;

/**
 * Copies the agent's classes and ASM's into one folder, with ASM in a package of rtrace's own. On the
 * boot class path, it would else hide the ASM of a project or a build tool.
 */
final class Shade {
    private static final Remapper PRIVATE = new Remapper(Opcodes.ASM9) {
        @Override
        public String map(String name) {
            return name.replace("org/objectweb/asm/", "rtrace/asm/");
        }
    };

    private Shade() {}

    /** The arguments are the folder of the agent's classes, ASM's JAR, and the folder to fill. */
    public static void main(String[] arguments) throws IOException {
        Path output = Path.of(arguments[2]);
        copy(Path.of(arguments[0]), output, 0);
        try (FileSystem asm = FileSystems.newFileSystem(Path.of(arguments[1]))) {
            // Each JVM of a run loads these, and is quicker without their lines and variables.
            copy(asm.getPath("org"), output, ClassReader.SKIP_DEBUG);
        }
    }

    private static void copy(Path folder, Path output, int options) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                ClassReader reader = new ClassReader(Files.readAllBytes(file));
                ClassWriter writer = new ClassWriter(0);
                reader.accept(new ClassRemapper(writer, PRIVATE), options);
                Path copy = output.resolve(PRIVATE.map(reader.getClassName()) + ".class");
                Files.createDirectories(copy.getParent());
                Files.write(copy, writer.toByteArray());
            }
        }
    }
}
