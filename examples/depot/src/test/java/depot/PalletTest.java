package depot;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class PalletTest {
    @Test
    void roundsUp() {
        assertEquals(2, Bridge.pallets(49));
    }
}
