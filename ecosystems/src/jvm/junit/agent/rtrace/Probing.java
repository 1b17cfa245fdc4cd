package rtrace;

import org.objectweb.asm.AnnotationVisitor;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.MethodVisitor;

/** Puts probes into a class of the project, and notes what the class declares. */
final class Probing extends Patch {
    static final String PROBES = "rtrace/Probes";
    private static final String ON_OBJECT = "(Ljava/lang/Object;I)V";

    private final Type type;

    Probing(Type type) {
        this.type = type;
    }

    /** One number for a whole library. */
    static Patch ofLibrary(Site library, String owner) {
        return new Patch() {
            @Override
            boolean takes(int access, String name, String descriptor) {
                // Nothing outside the library can call the others.
                return (access & ACC_PRIVATE) == 0 || (access & ACC_SYNTHETIC) != 0;
            }

            @Override
            void atStart(MethodVisitor code, int access, String name, String descriptor) {
                probe(code, "runs", library);
                if (name.equals("<clinit>")) {
                    Statics.UNINITIALISED.add(owner);
                    code.visitLdcInsn(owner);
                    call(code, PROBES, "starts", "(Ljava/lang/String;)V");
                }
            }
        };
    }

    private static void probe(MethodVisitor code, String verb, Site site) {
        code.visitLdcInsn(site.number);
        call(code, PROBES, verb, "(I)V");
    }

    private static void probeObject(MethodVisitor code, Site site) {
        code.visitVarInsn(ALOAD, 0);
        code.visitLdcInsn(site.number);
        call(code, PROBES, "runsOn", ON_OBJECT);
    }

    @Override
    public void visit(int version, int access, String name, String signature, String base, String[] interfaces) {
        type.isAnnotation = (access & ACC_ANNOTATION) != 0;
        type.supertypes.add(String.valueOf(base).replace('/', '.'));
        for (String it : interfaces) {
            type.supertypes.add(it.replace('/', '.'));
        }
        super.visit(version, access, name, signature, base, interfaces);
    }

    @Override
    public AnnotationVisitor visitAnnotation(String descriptor, boolean isVisible) {
        type.hasTests |= marksTest(descriptor);
        return super.visitAnnotation(descriptor, isVisible);
    }

    @Override
    public FieldVisitor visitField(int access, String name, String kind, String signature, Object value) {
        if ((access & ACC_STATIC) != 0 && !isTools(name)) {
            type.staticFields.add(name);
        }
        return super.visitField(access, name, kind, signature, value);
    }

    private static boolean marksTest(String annotation) {
        boolean isRunners = annotation.startsWith("Lorg/junit/") || annotation.startsWith("Lorg/testng/");
        return isRunners && annotation.contains("Test");
    }

    /** A coverage agent's own members, and the flag for {@code assert}. */
    private static boolean isTools(String member) {
        return member.startsWith("$jacoco") || member.equals("$assertionsDisabled");
    }

    @Override
    boolean takes(int access, String name, String descriptor) {
        return !isTools(name);
    }

    @Override
    void atStart(MethodVisitor code, int access, String name, String descriptor) {
        Site site = type.site(Site.Kind.METHOD, name + descriptor, "");
        if (name.equals("<clinit>")) {
            probe(code, "initialises", site);
        } else if ((access & ACC_STATIC) != 0 || name.equals("<init>")) {
            probe(code, "runs", site);
        } else {
            probeObject(code, site);
        }
    }

    @Override
    MethodVisitor within(MethodVisitor code, String method) {
        return new MethodVisitor(ASM9, code) {
            /** A tool may have given the first local another use. */
            private boolean keepsThis = true;

            @Override
            public AnnotationVisitor visitAnnotation(String descriptor, boolean isVisible) {
                type.hasTests |= marksTest(descriptor);
                return super.visitAnnotation(descriptor, isVisible);
            }

            @Override
            public void visitVarInsn(int instruction, int local) {
                keepsThis &= local != 0 || instruction == ALOAD;
                super.visitVarInsn(instruction, local);
            }

            @Override
            public void visitFrame(int kind, int count, Object[] locals, int depth, Object[] stack) {
                keepsThis &= kind != F_FULL || count > 0 && !TOP.equals(locals[0]);
                super.visitFrame(kind, count, locals, depth, stack);
            }

            @Override
            public void visitInsn(int instruction) {
                if (instruction == RETURN && method.equals("<clinit>")) {
                    probe(mv, "initialised", type.site);
                } else if (instruction == RETURN && method.equals("<init>") && keepsThis) {
                    probeObject(mv, type.site(Site.Kind.INSTANCE, "", ""));
                }
                super.visitInsn(instruction);
            }

            @Override
            public void visitFieldInsn(int instruction, String owner, String name, String kind) {
                super.visitFieldInsn(instruction, owner, name, kind);
                if ((instruction == GETSTATIC || instruction == PUTSTATIC) && !isTools(name)) {
                    afterUse(Site.Kind.FIELD, owner, name);
                }
            }

            @Override
            public void visitMethodInsn(int instruction, String owner, String name, String kind, boolean isInterface) {
                super.visitMethodInsn(instruction, owner, name, kind, isInterface);
                if (instruction == INVOKESTATIC && !Stacks.isFramework(owner.replace('/', '.'))) {
                    afterUse(Site.Kind.STATICS, owner, "");
                }
            }

            /** By then the class has been initialised, so to look at it starts nothing. */
            private void afterUse(Site.Kind kind, String owner, String member) {
                String name = owner.replace('/', '.');
                if (!Stacks.isJdk(name) && (kind == Site.Kind.FIELD || Type.named(name).isEmpty())) {
                    probe(mv, "runs", type.site(kind, member, name));
                }
            }
        };
    }
}
