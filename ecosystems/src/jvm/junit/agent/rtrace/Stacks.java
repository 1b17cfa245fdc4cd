package rtrace;

import java.util.ArrayList;
import java.util.List;

/** Tells from the stack who may keep what the project's code gives. {@code docs/java.md} has the rule. */
final class Stacks {
    private static final String[] JDK = {"java.", "javax.", "jdk.", "sun.", "com.sun.", "rtrace."};
    /** These have no probes, and keep nothing of one test for another. */
    private static final String[] RUNNERS = {
        "org.junit.", "junit.", "org.opentest4j.", "org.testng.", "org.apache.maven.", "org.gradle.",
        "worker.org.gradle.", "org.jacoco.", "org.hamcrest.", "org.assertj.", "net.bytebuddy.", "kotlin.", "scala.",
    };
    private static final String[] LOGGING = {
        "org.slf4j.", "ch.qos.logback.", "org.apache.logging.", "org.apache.log4j.", "org.apache.commons.logging.",
        "java.util.logging.",
    };
    /** Their objects are their own business, and lead to all of the application. */
    private static final String[] FRAMEWORKS = {"org.springframework.", "org.hibernate.", "org.mockito.", "io.micrometer."};
    /** These hand a call on, and its result back. */
    private static final String[] DISPATCHERS = {
        "org.mockito.", "org.springframework.aop.", "org.springframework.cglib.proxy.", "org.springframework.core.convert.",
        "org.springframework.dao.", "org.springframework.data.", "org.springframework.expression.",
        "org.springframework.format.", "org.springframework.http.", "org.springframework.jdbc.core.",
        "org.springframework.mock.", "org.springframework.orm.jpa.", "org.springframework.test.",
        "org.springframework.transaction.", "org.springframework.validation.", "org.springframework.web.",
        "org.springframework.util.", "org.springframework.beans.BeanWrapperImpl", "org.springframework.beans.BeanUtils",
        "org.springframework.beans.AbstractNestablePropertyAccessor", "org.springframework.beans.AbstractPropertyAccessor",
        "org.springframework.beans.TypeConverter", "org.springframework.security.web.", "jakarta.servlet.",
        "javax.servlet.", "org.apache.catalina.", "org.apache.coyote.", "org.apache.tomcat.", "org.eclipse.jetty.",
        "org.thymeleaf.", "org.hibernate.", "com.fasterxml.jackson.", "tools.jackson.", "com.google.gson.",
        "org.awaitility.",
    };
    /** A dispatcher does keep what runs beneath a class or a method with one of these in its name. */
    private static final String[] KEEPING = {"Cache", "cache", "Factory.", "Builder", ".boot.", "Lazy", "Memoiz", "createAndCache"};
    /** These only pass on what they read. */
    private static final String[] READERS = {
        "java.io.", "java.lang.Class", "java.net.", "java.nio.file.Files", "java.util.jar.", "java.util.Scanner",
        "java.util.zip.", "jdk.internal.loader.", "rtrace.", "sun.net.www.", "sun.nio.fs.", "org.junit.jupiter.params.",
        "org.assertj.", "kotlin.io.", "org.apache.commons.io.", "com.google.common.io.",
    };

    private Stacks() {}

    static StackTraceElement[] now() {
        return new Throwable().getStackTrace();
    }

    static boolean isJdk(String name) {
        return startsWithAny(name, JDK) && Classes.libraryOf(name) == null && !isOwn(name);
    }

    static boolean isOwn(String name) {
        return !Type.named(name).isEmpty();
    }

    static boolean isRunners(String name) {
        return startsWithAny(name, RUNNERS);
    }

    static boolean isLogging(String name) {
        return startsWithAny(name, LOGGING);
    }

    /** Whether to leave the objects and the static fields of this class alone. */
    static boolean isFramework(String name) {
        boolean isLanguages = name.startsWith("kotlin.") || name.startsWith("scala.");
        return !isOwn(name) && (isRunners(name) && !isLanguages || isLogging(name) || startsWithAny(name, FRAMEWORKS));
    }

    static boolean hasOwnFrame(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            if (isOwn(frame.getClassName())) {
                return true;
            }
        }
        return false;
    }

    /** With {@code sparesDispatchers}, only those that may keep what a call gives. */
    static List<Site> librariesBelow(boolean sparesDispatchers) {
        return librariesIn(now(), sparesDispatchers);
    }

    static List<Site> librariesIn(StackTraceElement[] stack, boolean sparesDispatchers) {
        List<Site> libraries = new ArrayList<>();
        for (StackTraceElement frame : stack) {
            Site library = Classes.libraryOf(frame.getClassName());
            if (library != null && !libraries.contains(library) && !(sparesDispatchers && onlyDispatches(frame))) {
                libraries.add(library);
            }
        }
        return libraries;
    }

    private static boolean onlyDispatches(StackTraceElement frame) {
        if (!startsWithAny(frame.getClassName(), DISPATCHERS)) {
            return false;
        }
        String whole = frame.getClassName() + "." + frame.getMethodName();
        for (String sign : KEEPING) {
            if (whole.contains(sign)) {
                return false;
            }
        }
        return !frame.getMethodName().equals("<clinit>");
    }

    /** The class that wants what is about to be read. */
    static String reader(StackTraceElement[] stack) {
        return firstBeyond(stack, READERS);
    }

    /** The first class on the stack whose name starts with none of these. */
    static String firstBeyond(StackTraceElement[] stack, String... starts) {
        for (StackTraceElement frame : stack) {
            if (!startsWithAny(frame.getClassName(), starts)) {
                return frame.getClassName();
            }
        }
        return "";
    }

    /** Whether the class that is being loaded was asked for by its name, by other code than a runner's. */
    static boolean isAskedForByName() {
        StackTraceElement[] stack = now();
        int at = 0;
        boolean isByName = false;
        for (; at < stack.length - 1 && isLoading(stack[at]); at++) {
            isByName |= stack[at].getMethodName().startsWith("forName");
        }
        return isByName && !isRunners(stack[at].getClassName());
    }

    private static boolean isLoading(StackTraceElement frame) {
        return startsWithAny(frame.getClassName(), JDK) || frame.getMethodName().endsWith("Class");
    }

    static boolean startsWithAny(String name, String[] starts) {
        for (String start : starts) {
            if (name.startsWith(start)) {
                return true;
            }
        }
        return false;
    }
}
