package rtrace.platform;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.junit.platform.engine.TestDescriptor;
import rtrace.Selection;

/** Puts Jupiter's classes, and the methods in each, in the order of their best tests. */
final class Order {
    private final Selection selection;
    private final String unit;
    private final Map<TestDescriptor, Integer> ranks = new IdentityHashMap<>();
    private final Map<TestDescriptor, Boolean> fixed = new IdentityHashMap<>();

    Order(Selection selection, String unit) {
        this.selection = selection;
        this.unit = unit;
    }

    void arrange(TestDescriptor node) {
        if (ranks.containsKey(node)) {
            return;
        }
        List<TestDescriptor> children = new ArrayList<>(node.getChildren());
        children.forEach(this::arrange);
        String id = Names.of(node.getUniqueId());
        int own = children.isEmpty() ? selection.rank(unit, id) : Integer.MAX_VALUE;
        ranks.put(node, children.stream().map(ranks::get).reduce(own, Math::min));
        fixed.put(node, selection.isFixed(unit, id) || Sequences.hasPlace(node.getSource()) || children.stream().anyMatch(fixed::get));
        if (Sequences.ordersItsTests(node.getSource())) {
            return;
        }
        List<TestDescriptor> sorted = new ArrayList<>(children);
        sorted.sort(Comparator.comparing(ranks::get));
        children.forEach(node::removeChild);
        children.removeIf(child -> !fixed.get(child));
        sorted.forEach(child -> node.addChild(fixed.get(child) ? children.remove(0) : child));
    }
}
