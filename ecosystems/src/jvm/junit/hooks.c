// Inside the `java` launcher: adds the options that rtrace gives, before the JVM starts.
//
// A JVM that finds options in a variable says so on stderr, where a test may be looking.

#define _GNU_SOURCE
#include <errno.h>

#include "../../shared/preload/core.h"

typedef unsigned char Flag;
typedef int Launch(int, char **, int, const char **, int, const char **, const char *, const char *,
                   const char *, const char *, Flag, Flag, Flag, int);

// Every tool of a JDK starts with this call, whose parameters are the same from Java 8 to 25.
EXPORTED int JLI_Launch(int count, char **words, int tool_count, const char **tool_words,
                        int path_count, const char **path, const char *version,
                        const char *short_version, const char *program, const char *launcher,
                        Flag is_tool, Flag wildcards, Flag has_no_console, int policy) {
    Launch *original = hidden("JLI_Launch");
    if (!original) return 1;
    int saved = errno;
    bool is_too_old = version && (after(version, "1.6") || after(version, "1.7"));
    char **changed = !is_tool && !is_too_old && find_folder() ? new_words(ask("java", words)) : NULL;
    if (changed) {
        words = changed;
        for (count = 0; words[count];) count++;
    }
    errno = saved;
    return original(count, words, tool_count, tool_words, path_count, path, version, short_version,
                    program, launcher, is_tool, wildcards, has_no_console, policy);
}
