package rtrace.platform;

import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestDescriptor;
import org.junit.platform.launcher.PostDiscoveryFilter;
import rtrace.Run;
import rtrace.Selection;

/** Leaves out the tests that the selection skips. The user's own filters apply as well. */
public final class Filter implements PostDiscoveryFilter {
    private final Selection selection = Run.selection();
    private final String unit = Run.unit();
    private final Map<TestDescriptor, Boolean> runsWhole = new IdentityHashMap<>();
    private final Set<TestDescriptor> suites = Collections.newSetFromMap(new IdentityHashMap<>());
    private final Order order = new Order(selection, unit);
    private boolean maySkip;

    @Override
    public synchronized FilterResult apply(TestDescriptor test) {
        try {
            if (selection == null) {
                return FilterResult.includedIf(true);
            }
            if (selection.hasOrder() && Run.PLANS.get() == 0 && Names.engine(test.getUniqueId()).equals(Names.JUPITER)) {
                order.arrange(test);
            }
            return FilterResult.includedIf(Run.PLANS.get() > 0 || !isTest(test) || !skips(test));
        } catch (RuntimeException | LinkageError stepAside) {
            return FilterResult.includedIf(true);
        }
    }

    private static boolean isTest(TestDescriptor test) {
        return Names.isTest(test.isTest(), test.getSource());
    }

    private boolean skips(TestDescriptor test) {
        selection.meet(unit, Names.of(test.getUniqueId()));
        String engine = Names.engine(test.getUniqueId());
        // Another engine's tests may build on each other, or change their IDs as they run.
        if (!engine.equals(Names.JUPITER) && !engine.equals(Names.VINTAGE) || isSelected(test)) {
            return false;
        }
        boolean isNeeded = false;
        for (TestDescriptor above = test; above != null; above = above.getParent().orElse(null)) {
            // A suite that is left with no test fails.
            isNeeded |= above.getUniqueId().getLastSegment().getType().equals("suite") && suites.add(above);
            isNeeded |= above != test && runsWhole.computeIfAbsent(above, this::mustRunWhole);
        }
        if (!isNeeded && !maySkip) {
            // Without this Surefire would fail a run that is left with no test.
            maySkip = Run.noteSkipping();
            Run.announce();
        }
        return !isNeeded && maySkip;
    }

    private boolean isSelected(TestDescriptor test) {
        return isTest(test) && selection.runs(unit, Names.of(test.getUniqueId()));
    }

    private boolean mustRunWhole(TestDescriptor container) {
        if (Sequences.ordersItsTests(container.getSource()) && holdsSelected(container)) {
            return true;
        }
        if (!Sequences.hasPlace(container.getSource())) {
            return false;
        }
        boolean isLater = false;
        for (TestDescriptor other : container.getParent().map(TestDescriptor::getChildren).orElse(Collections.emptySet())) {
            if (isLater && Sequences.hasPlace(other.getSource()) && holdsSelected(other)) {
                return true;
            }
            isLater |= other == container;
        }
        // Surefire first asks about each class alone, and then runs those that are left together.
        return Arrays.stream(new Throwable().getStackTrace()).anyMatch(frame -> frame.getClassName().endsWith(".TestPlanScannerFilter"));
    }

    private boolean holdsSelected(TestDescriptor container) {
        return container.getDescendants().stream().anyMatch(this::isSelected);
    }
}
