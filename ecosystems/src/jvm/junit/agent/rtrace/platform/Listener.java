package rtrace.platform;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.UniqueId;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import rtrace.Markers;
import rtrace.Probes;
import rtrace.Run;

/** Marks where engines, classes and test methods begin and end. */
public final class Listener implements TestExecutionListener {
    private static final List<String> WORST_LAST = Arrays.asList("passed", "skipped", "failed");

    /** The worst outcome so far of each running test, by JUnit's ID. */
    private final Map<String, String> running = new HashMap<>();
    /** Null while the plan is one that a test started. */
    private TestPlan plan;
    private TestPlan suspended;
    private int depth;
    private String unit;
    private Needs needs;

    @Override
    public synchronized void testPlanExecutionStarted(TestPlan started) {
        boolean isOutermost = Run.PLANS.getAndIncrement() == 0;
        suspended = depth++ == 1 ? plan : suspended;
        plan = isOutermost ? started : null;
        guard(() -> {
            unit = Run.unit();
            needs = new Needs(started, unit);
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
                mark("begin", node, "");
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
                settle(node, "skipped");
            } else {
                running.merge(test, "skipped", Listener::worse);
            }
        });
    }

    @Override
    public synchronized void executionFinished(TestIdentifier node, TestExecutionResult result) {
        guard(() -> {
            String outcome = outcomeOf(result);
            String test = testAround(node);
            if (test != null) {
                running.merge(test, outcome, Listener::worse);
            } else if (isTest(node)) {
                mark("end", node, worse(running.remove(node.getUniqueId()), outcome));
            } else {
                // After a failed @BeforeAll or @AfterAll, only the class has an outcome.
                if (!outcome.equals("passed")) {
                    settle(node, outcome);
                }
                mark("end", node, "");
            }
        });
    }

    /** Gives an outcome to every test at or below a node. rtrace keeps each test's worst. */
    private void settle(TestIdentifier node, String outcome) {
        if (isTest(node)) {
            mark("begin", node, "");
            mark("end", node, outcome);
        } else {
            plan.getChildren(node).forEach(child -> settle(child, outcome));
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

    private void mark(String verb, TestIdentifier node, String outcome) {
        String kind = isTest(node) ? "test" : node.getParentId().isPresent() ? "class" : "collector";
        String id = Names.of(UniqueId.parse(node.getUniqueId()));
        Markers.mark(verb, "kind", kind, "id", id, "unit", unit, "outcome", outcome);
        Probes.forget();
        if (isTest(node) && verb.equals("end") && Run.selection() != null) {
            Run.selection().report(unit, id, outcome);
        }
    }

    private void guard(Runnable step) {
        try {
            if (plan != null) {
                step.run();
            }
        } catch (RuntimeException | LinkageError failure) {
            Markers.mark("gap", "message", "the JUnit agent failed: " + failure);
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

    private static String worse(String one, String other) {
        return WORST_LAST.indexOf(one) > WORST_LAST.indexOf(other) ? one : other;
    }
}
