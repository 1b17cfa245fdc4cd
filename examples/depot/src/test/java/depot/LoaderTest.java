package depot;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LoaderTest {
    @Test
    void fillsSqlite(@TempDir Path folder) throws Exception {
        assertEquals("360", Loader.fill(folder.resolve("depot.db").toString()));
    }

    @Test
    void fillsPostgres() throws Exception {
        assertEquals("360", Loader.fill(System.getenv("DATABASE")));
    }
}
