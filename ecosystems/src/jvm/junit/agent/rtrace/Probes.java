package rtrace;

/** What the probes in the project's classes and in its libraries call. */
public final class Probes {
    /** Of a method's calls in a stretch, so many show which objects it runs on. */
    static final byte SAMPLES = 16;
    /** How often each site has been heard of in this stretch. */
    static final byte[] HEARD = new byte[Site.LIMIT];

    private Probes() {}

    public static void runs(int number) {
        if (HEARD[number] == 0) {
            Stretch.hear(number, null);
        }
    }

    public static void runsOn(Object self, int number) {
        if (HEARD[number] < SAMPLES) {
            Stretch.hear(number, self);
        }
    }

    /** What runs next works for the initialiser, even if this test has run it already. */
    public static void initialises(int number) {
        Stretch.beginInitialiser(Site.numbered(number).type);
        runs(number);
    }

    /** A library's class is being initialised. */
    public static void starts(String name) {
        Statics.UNINITIALISED.remove(name);
    }

    public static void initialised(int number) {
        Stretch.endInitialiser(Site.numbered(number).type);
    }
}
