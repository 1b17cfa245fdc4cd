package rtrace;

import java.util.ArrayList;
import java.util.List;

/** Something whose use a probe reports, once in each stretch between the beginnings and ends of scopes. */
final class Site {
    enum Kind {
        /** A class of the project, as code of it runs or its static fields are used. */
        CLASS,
        METHOD,
        /** A constructor of the project's, as it returns. */
        INSTANCE,
        /** A static field, as code of the project spells it. */
        FIELD,
        /** Another class, whose static method code of the project has called. */
        STATICS,
        LIBRARY,
    }

    static final int LIMIT = 1 << 22;
    private static final List<Site> ALL = new ArrayList<>();

    final int number;
    final Kind kind;
    /** The class whose code holds the probe. Null for a library. */
    final Type type;
    /** A method with its descriptor, a field, or a library's file. */
    final String name;
    /** The class that a field or a call is spelt with. */
    final String owner;
    /** rtrace knows what its number stands for. */
    boolean isAnnounced;

    private Site(int number, Kind kind, Type type, String name, String owner) {
        this.number = number;
        this.kind = kind;
        this.type = type;
        this.name = name;
        this.owner = owner;
    }

    /** Past the limit this throws, so that the class is left as it is and counts whole. */
    static synchronized Site add(Kind kind, Type type, String name, String owner) {
        if (ALL.size() == LIMIT) {
            throw new IllegalStateException("too many probes");
        }
        Site site = new Site(ALL.size(), kind, type, name, owner);
        ALL.add(site);
        return site;
    }

    static synchronized Site numbered(int number) {
        return ALL.get(number);
    }
}
