package depot;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class LabelTest {
    @Test
    void showsCents() {
        assertEquals("bolt: 2.05", Label.of("bolt", 205));
    }
}
