package rtrace.platform;

import org.junit.platform.engine.UniqueId;
import org.junit.platform.launcher.EngineDiscoveryResult;
import org.junit.platform.launcher.LauncherDiscoveryListener;
import rtrace.Markers;

/**
 * Marks Jupiter's search for test classes, which is no dependency. Other engines run the project's
 * code as they search, and what that lists does count.
 */
public final class Discovery implements LauncherDiscoveryListener {
    @Override
    public void engineDiscoveryStarted(UniqueId engine) {
        if (Names.engine(engine).equals(Names.JUPITER)) {
            Markers.mark("scan", "folder", "/");
        }
    }

    @Override
    public void engineDiscoveryFinished(UniqueId engine, EngineDiscoveryResult result) {
        if (Names.engine(engine).equals(Names.JUPITER)) {
            Markers.mark("end-scan");
        }
    }
}
