// The library that gives CTest and GoogleTest a plugin, and the one that gives a JVM its agent.
// `mod.rs` says how they get there.
//
// Every program of the run may load it, so it does as little as it can: it notices a runner, asks
// rtrace what to do, and sends markers.

#include "basics.h"

// Whether `ask` can find a helper. `arguments` does this too.
bool find_folder(void);

// The program's arguments, or NULL in a process that the library must leave alone.
char **arguments(void);

const char *file_name(const char *path);

// Whether this process is the one that `RTRACE_CTEST` names.
bool is_planned_ctest(void);

// Takes the library and the selection out of the environment, for the children's sake.
void withdraw(void);
// The same, but the selection stays.
void stop_preloading(void);

// Runs a helper with the program's path and `words`, and sends the markers in its reply. `reply.rs`
// describes the rest. Returns the first instruction, or NULL.
char *ask(const char *helper, char *const *words);
// Replaces the program with a wrapper, which gets the same words. Returns if that fails.
void become(const char *wrapper, char *const *words);
// The first instruction with this tag, from `from` on. Gives its text, or NULL.
char *find(char *from, char tag);
// The instruction after the one whose text this is.
char *next(char *text);

// The arguments in `reply`, or NULL.
char **new_words(char *reply);
// Replaces the program with itself, with the arguments in `reply`. Returns if there are none.
void restart(char *reply);
