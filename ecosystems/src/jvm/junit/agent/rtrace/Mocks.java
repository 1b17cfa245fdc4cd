package rtrace;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** Tells Mockito's mocks from other objects. Their stubs and their calls are kept out of sight. */
final class Mocks {
    private static volatile ClassLoader home;
    private static volatile Thread asking;
    private static Method question;
    private static Object asked;

    private Mocks() {}

    /** Mockito loads this class for its first mock, and must not be started before that. */
    static void noteClass(String name, ClassLoader loader) {
        if (name.equals("org.mockito.internal.handler.MockHandlerImpl")) {
            home = loader;
        }
    }

    /** Then Mockito's code runs for no test. */
    static boolean isAsking() {
        return asking == Thread.currentThread();
    }

    /** Only for the thread that compares state. */
    static boolean has(Object object) {
        if (home == null || object instanceof Class || Layout.isValue(object.getClass())) {
            return false;
        }
        asking = Thread.currentThread();
        try {
            if (question == null) {
                Class<?> helper = Class.forName("org.mockito.internal.util.MockUtil", true, home);
                question = helper.getMethod("isMock", Object.class);
                // Before Mockito 2, it is a method of an instance.
                asked = Modifier.isStatic(question.getModifiers()) ? null : helper.getConstructor().newInstance();
            }
            return (Boolean) question.invoke(asked, object);
        } catch (ReflectiveOperationException | RuntimeException otherVersion) {
            return true;
        } finally {
            asking = null;
        }
    }
}
