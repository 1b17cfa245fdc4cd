package rtrace;

import java.util.Map;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** The changes to classes of JUnit, TestNG, Gradle and Maven's plugins. */
final class ToolPatches {
    private static final String HOOKS = "rtrace/Hooks";

    private ToolPatches() {}

    /** Gives each getter's result and its object to a hook, whose answer is the new result. */
    static Patch passResults(Map<String, String> hooksByGetter) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return hooksByGetter.containsKey(name) && type.startsWith("()L") && is(access, ACC_PUBLIC);
            }

            @Override
            void atResult(MethodVisitor code, String name, String type) {
                code.visitVarInsn(ALOAD, 0);
                call(code, HOOKS, hooksByGetter.get(name), "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;");
                code.visitTypeInsn(CHECKCAST, org.objectweb.asm.Type.getReturnType(type).getInternalName());
            }
        };
    }

    /** Has a hook rewrite the arguments of {@code main}. */
    static Patch passArguments(String hook) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("main") && type.equals("([Ljava/lang/String;)V")
                    && is(access, ACC_PUBLIC | ACC_STATIC);
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                code.visitVarInsn(ALOAD, 0);
                call(code, HOOKS, hook, "([Ljava/lang/String;)[Ljava/lang/String;");
                code.visitVarInsn(ASTORE, 0);
            }
        };
    }

    static Patch callBefore(String method, String hook) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals(method);
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                call(code, HOOKS, hook, "()V");
            }
        };
    }

    /** Sends a marker before a method. This calls only the JDK, so it works in any class loader. */
    static Patch markBefore(String method, String parameters, String verb) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals(method) && type.startsWith(parameters) && is(access, ACC_PUBLIC);
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                code.visitTypeInsn(NEW, "java/io/File");
                code.visitInsn(DUP);
                code.visitLdcInsn(Markers.PREFIX + verb);
                code.visitMethodInsn(INVOKESPECIAL, "java/io/File", "<init>", "(Ljava/lang/String;)V", false);
                code.visitMethodInsn(INVOKEVIRTUAL, "java/io/File", "exists", "()Z", false);
                code.visitInsn(POP);
            }
        };
    }

    /** Has a method first clear a field that would fail the build for the tests that were skipped. */
    static Patch turnOff(String method, String field) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals(method) && (access & ACC_STATIC) == 0;
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                code.visitVarInsn(ALOAD, 0);
                code.visitLdcInsn(field);
                call(code, HOOKS, "turnOff", "(Ljava/lang/Object;Ljava/lang/String;)V");
            }
        };
    }

    /** Has {@code run} tell a hook as it begins. With {@code tellsOfEnd}, also as it returns. */
    static Patch aroundRun(String hooks, String parameters, boolean tellsOfEnd) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.equals("run") && type.equals(parameters + "V") && is(access, ACC_PUBLIC);
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                code.visitVarInsn(ALOAD, 0);
                call(code, hooks, "begins", "(Ljava/lang/Object;)V");
            }

            @Override
            MethodVisitor within(MethodVisitor code, String name) {
                return !tellsOfEnd ? code : new MethodVisitor(ASM9, code) {
                    @Override
                    public void visitInsn(int instruction) {
                        if (instruction == RETURN) {
                            call(mv, hooks, "ends", "()V");
                        }
                        super.visitInsn(instruction);
                    }
                };
            }
        };
    }

    /** Has JUnit 4's notifier tell of each event of a test. */
    static Patch tellOfEvents() {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String type) {
                return name.matches("fireTest(Started|Finished|Failure|AssumptionFailed|Ignored)") && is(access, ACC_PUBLIC);
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String type) {
                code.visitVarInsn(ALOAD, 0);
                code.visitVarInsn(ALOAD, 1);
                code.visitLdcInsn(name);
                call(code, "rtrace/JUnit4", "fires", "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/String;)V");
            }
        };
    }

    /** A bridge is never taken, since it calls the method that is. */
    private static boolean is(int access, int wanted) {
        return (access & (Opcodes.ACC_PUBLIC | Opcodes.ACC_STATIC | Opcodes.ACC_SYNTHETIC)) == wanted;
    }
}
