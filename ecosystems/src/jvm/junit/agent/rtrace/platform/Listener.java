package rtrace.platform;

import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.UniqueId;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import rtrace.Run;
import rtrace.Scopes;

/** Marks where engines, classes and test methods begin and end. */
public final class Listener implements TestExecutionListener {
    private static final String LIFECYCLE = "junit.jupiter.testinstance.lifecycle.default";
    private static final String PARALLEL = "junit.jupiter.execution.parallel.enabled";
    private static final String COLLECTOR = "collector";
    private static final String BETWEEN = "what comes between two classes";

    /** The worst outcome so far of each running test, by JUnit's ID. */
    private final Map<String, String> running = new HashMap<>();
    /** Null while the plan is one that a test started. */
    private TestPlan plan;
    private TestPlan suspended;
    private int depth;
    private Needs needs;
    /** How many of Jupiter's outermost classes have ended. */
    private int classesDone;
    private boolean isBetweenOpen;

    @Override
    public synchronized void testPlanExecutionStarted(TestPlan started) {
        boolean isOutermost = Run.PLANS.getAndIncrement() == 0;
        suspended = depth++ == 1 ? plan : suspended;
        plan = isOutermost ? started : null;
        guard(() -> {
            classesDone = 0;
            needs = new Needs(started, Run.unit());
            Run.announce();
        });
    }

    @Override
    public synchronized void testPlanExecutionFinished(TestPlan finished) {
        Run.PLANS.decrementAndGet();
        plan = --depth == 1 ? suspended : null;
    }

    @Override
    public synchronized void executionStarted(TestIdentifier node) {
        guard(() -> {
            if (testAround(node) == null) {
                if (isTest(node)) {
                    running.put(node.getUniqueId(), "passed");
                }
                begin(node);
                if (isTest(node)) {
                    needs.report(node);
                }
            }
        });
    }

    @Override
    public synchronized void executionSkipped(TestIdentifier node, String reason) {
        guard(() -> {
            String test = testAround(node);
            if (test == null) {
                settle(node, "skipped", Sequences.isDisabled(node.getSource()));
                prepareForNextClass(node);
            } else {
                running.merge(test, "skipped", Scopes::worse);
            }
        });
    }

    @Override
    public synchronized void executionFinished(TestIdentifier node, TestExecutionResult result) {
        guard(() -> {
            String outcome = outcomeOf(result);
            String test = testAround(node);
            if (test != null) {
                running.merge(test, outcome, Scopes::worse);
            } else if (isTest(node)) {
                end(node, Scopes.worse(running.remove(node.getUniqueId()), outcome), false);
            } else {
                // After a failed @BeforeAll or @AfterAll, only the class has an outcome.
                if (!outcome.equals("passed")) {
                    settle(node, outcome, false);
                }
                if (!node.getParentId().isPresent()) {
                    closeBetween();
                }
                end(node, "", false);
                prepareForNextClass(node);
            }
        });
    }

    /**
     * Jupiter makes a class's extensions and tries its conditions before it tells of the class. That
     * would count for all tests, with whatever earlier classes have left in those extensions.
     */
    private void prepareForNextClass(TestIdentifier ended) {
        TestIdentifier engine = plan.getParent(ended).filter(it -> !it.getParentId().isPresent()).orElse(null);
        boolean isJupiters = Names.engine(UniqueId.parse(ended.getUniqueId())).equals(Names.JUPITER);
        if (engine != null && isJupiters && "false".equals(setting(PARALLEL, "false"))) {
            closeBetween();
            isBetweenOpen = ++classesDone < plan.getChildren(engine).size();
            if (isBetweenOpen) {
                Scopes.begin(COLLECTOR, BETWEEN);
            }
        }
    }

    private void closeBetween() {
        if (isBetweenOpen) {
            isBetweenOpen = false;
            Scopes.end(COLLECTOR, BETWEEN, "", false);
        }
    }

    /** Null if the platform is too old to tell. */
    private String setting(String name, String usual) {
        try {
            return plan.getConfigurationParameters().get(name).orElse(usual).trim().toLowerCase(Locale.ROOT);
        } catch (LinkageError olderPlatform) {
            return null;
        }
    }

    /** Gives an outcome to every test at or below a node. rtrace keeps each test's worst. */
    private void settle(TestIdentifier node, String outcome, boolean isSteady) {
        if (isTest(node)) {
            begin(node);
            end(node, outcome, isSteady);
        } else {
            plan.getChildren(node).forEach(child -> settle(child, outcome, isSteady));
        }
    }

    /** The running test that this is an invocation or a dynamic test of, or null. */
    private String testAround(TestIdentifier node) {
        TestIdentifier above = plan.getParent(node).orElse(null);
        while (above != null && !running.containsKey(above.getUniqueId())) {
            above = plan.getParent(above).orElse(null);
        }
        return above == null ? null : above.getUniqueId();
    }

    private void begin(TestIdentifier node) {
        TestSource source = node.getSource().orElse(null);
        if (source instanceof MethodSource && hasOwnInstance(node)) {
            Scopes.expectInstance(((MethodSource) source).getClassName());
        }
        Scopes.begin(kindOf(node), idOf(node));
        if (source instanceof MethodSource) {
            Scopes.declare(((MethodSource) source).getClassName(), ((MethodSource) source).getMethodName());
        } else if (isTest(node) && source instanceof ClassSource) {
            Scopes.declare(((ClassSource) source).getClassName(), "");
        }
    }

    private boolean hasOwnInstance(TestIdentifier node) {
        if (!"per_method".equals(setting(LIFECYCLE, "per_method"))) {
            return false;
        }
        for (TestIdentifier above = node; above != null; above = plan.getParent(above).orElse(null)) {
            if (Sequences.sharesInstance(above.getSource())) {
                return false;
            }
        }
        String engine = Names.engine(UniqueId.parse(node.getUniqueId()));
        return engine.equals(Names.JUPITER) || engine.equals(Names.VINTAGE);
    }

    private void end(TestIdentifier node, String outcome, boolean isSteady) {
        Scopes.end(kindOf(node), idOf(node), outcome, isSteady);
    }

    private static String kindOf(TestIdentifier node) {
        return isTest(node) ? Scopes.TEST : node.getParentId().isPresent() ? Scopes.CLASS : COLLECTOR;
    }

    private static String idOf(TestIdentifier node) {
        return Names.of(UniqueId.parse(node.getUniqueId()));
    }

    private void guard(Runnable step) {
        try {
            if (plan != null) {
                step.run();
            }
        } catch (RuntimeException | LinkageError failure) {
            Run.giveUp(failure);
        }
    }

    private static boolean isTest(TestIdentifier node) {
        return Names.isTest(node.isTest(), node.getSource());
    }

    private static String outcomeOf(TestExecutionResult result) {
        TestExecutionResult.Status status = result.getStatus();
        if (status == TestExecutionResult.Status.SUCCESSFUL) {
            return "passed";
        }
        return status == TestExecutionResult.Status.ABORTED ? "skipped" : "failed";
    }
}
