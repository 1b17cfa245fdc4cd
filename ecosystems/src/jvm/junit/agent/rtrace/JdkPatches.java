package rtrace;

import java.io.FileInputStream;
import java.nio.file.Files;
import java.util.zip.ZipFile;
import org.objectweb.asm.MethodVisitor;

/** Makes the JDK say what it reads, and what it shows of the project's classes. */
final class JdkPatches {
    static final Class<?>[] CLASSES = {
        FileInputStream.class, Files.class, ZipFile.class, Class.class, System.class, StackTraceElement.class,
    };
    /** Methods of {@code Class}, each after the part of the class that it shows. */
    private static final String[] REFLECTION = {
        "fields privateGetDeclaredFields privateGetPublicFields getRecordComponents",
        "methods privateGetDeclaredMethods privateGetPublicMethods",
        "constructors privateGetDeclaredConstructors",
        "header annotationData getGenericInfo getDeclaredClasses getPermittedSubclasses",
        "constants getEnumConstantsShared enumConstantDirectory",
    };

    private JdkPatches() {}

    static byte[] apply(Class<?> type, byte[] bytes) {
        if (type == ZipFile.class) {
            return watchArchives(bytes);
        } else if (type == FileInputStream.class || type == Files.class) {
            return watchData(bytes);
        } else if (type == Class.class) {
            return watchReflection(bytes);
        } else if (type == System.class) {
            return watchProperties(bytes);
        }
        return type == StackTraceElement.class ? watchLines(bytes) : null;
    }

    private static byte[] watchData(byte[] bytes) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("<init>") && type.equals("(Ljava/io/File;)V")
                    || name.equals("newInputStream") || name.equals("newByteChannel");
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                code.visitVarInsn(ALOAD, name.equals("<init>") ? 1 : 0);
                call(code, "rtrace/Reads", "opensData", "(Ljava/lang/Object;)V");
            }
        }.apply(bytes);
    }

    /** Null unless both methods are there: to tell of an archive and not of its entries would hide them. */
    private static byte[] watchArchives(byte[] bytes) {
        boolean[] found = {false};
        byte[] changed = new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("getInputStream") && type.startsWith("(Ljava/util/zip/ZipEntry;)")
                    || name.equals("<init>") && type.equals("(Ljava/io/File;ILjava/nio/charset/Charset;)V");
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                if (name.equals("<init>")) {
                    code.visitVarInsn(ALOAD, 1);
                    call(code, "rtrace/Reads", "opens", "(Ljava/io/File;)V");
                } else {
                    found[0] = true;
                    code.visitVarInsn(ALOAD, 0);
                    code.visitVarInsn(ALOAD, 1);
                    call(code, "rtrace/Reads", "reads", "(Ljava/util/zip/ZipFile;Ljava/util/zip/ZipEntry;)V");
                }
            }
        }.apply(bytes);
        return found[0] ? changed : null;
    }

    private static String partShownBy(String method) {
        for (String line : REFLECTION) {
            if ((line + " ").contains(" " + method + " ")) {
                return line.substring(0, line.indexOf(' '));
            }
        }
        return null;
    }

    private static byte[] watchReflection(byte[] bytes) {
        StringBuilder parts = new StringBuilder();
        byte[] changed = new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return (access & ACC_STATIC) == 0 && partShownBy(name) != null;
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                parts.append(name).append(' ');
                code.visitVarInsn(ALOAD, 0);
                code.visitLdcInsn(partShownBy(name));
                call(code, "rtrace/Reflection", "shows", "(Ljava/lang/Class;Ljava/lang/String;)V");
            }
        }.apply(bytes);
        for (String line : REFLECTION) {
            if (changed == null || parts.indexOf(line.split(" ")[1] + " ") < 0) {
                Markers.mark("gap", "message", "this Java reflects in an unknown way, so use --detail kernel");
                break;
            }
        }
        return changed;
    }

    private static byte[] watchProperties(byte[] bytes) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("getProperty") || name.equals("getProperties");
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                if (name.equals("getProperty")) {
                    code.visitVarInsn(ALOAD, 0);
                } else {
                    code.visitInsn(ACONST_NULL);
                }
                call(code, "rtrace/Globals", "readsProperty", "(Ljava/lang/String;)V");
            }
        }.apply(bytes);
    }

    private static byte[] watchLines(byte[] bytes) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("getLineNumber") || name.equals("toString");
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                call(code, "rtrace/Reflection", "showsLine", "()V");
            }
        }.apply(bytes);
    }
}
