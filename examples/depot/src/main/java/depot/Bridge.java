package depot;

import java.io.File;

/** Calls bridge/bridge.cpp. */
final class Bridge {
    static {
        System.load(new File("build/libbridge.so").getAbsolutePath());
    }

    private Bridge() {}

    static native int pallets(int boxes);

    static native String query(String statements);
}
