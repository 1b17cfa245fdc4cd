package depot;

import java.io.IOException;
import java.nio.charset.StandardCharsets;

final class Loader {
    private Loader() {}

    /** Fills the database with the stock, and returns what the loader printed. */
    static String fill(String database) throws IOException, InterruptedException {
        Process loader = new ProcessBuilder("build/loader", "data/stock.csv", database)
            .redirectErrorStream(true)
            .start();
        byte[] output = loader.getInputStream().readAllBytes();
        loader.waitFor();
        return new String(output, StandardCharsets.UTF_8);
    }
}
