// Text and markers, for a library that is preloaded into a runner. It avoids the C library's own
// functions, which a sanitizer or the program may have replaced.

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define OPTIONAL __attribute__((weak))

// What follows `start` in `text`, or NULL.
char *after(const char *text, const char *start);
bool equal(const char *one, const char *other);
// Returns the end of the copy. It may overlap `from`, if it comes first.
char *copy(char *to, const char *from);
char *variable(const char *name);

// The definition that this library's own hides, or NULL.
void *hidden(const char *name);

// Lets the library that watches functions, if it is there, set its breakpoints anew for each test.
void between_tests(bool begins);

// Says that the process has read a variable. Any thread may do so.
void report_variable(const char *name);

// A marker is sent as `add`ed pieces and then `send_marker`. Only one thread may do so.
void add(const char *text);
void add_escaped(const char *text);
void send_marker(void);
// From now on, each test's outcome also goes to the file in this folder, if rtrace has made that.
void report_to(const char *folder);
