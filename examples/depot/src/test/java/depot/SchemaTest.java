package depot;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class SchemaTest {
    private static String after(String migration, String query) throws IOException {
        return Bridge.query(Files.readString(Path.of("migrations", migration)) + query);
    }

    @Test
    void hasShelves() throws IOException {
        assertEquals("2", after("shelves.sql", "select count(*) from shelves"));
    }

    @Test
    void hasSuppliers() throws IOException {
        assertEquals("0", after("suppliers.sql", "select count(*) from suppliers"));
    }
}
