// Inside the shell that runs one of Automake's test drivers: hands that test to rtrace.

#define _GNU_SOURCE
#include <errno.h>

#include "../../shared/preload/core.h"

__attribute__((constructor)) static void start(void) {
    char **words = arguments();
    if (!words || !words[0] || !words[1] || !words[2] || !equal(words[2], "--test-name")) return;
    const char *script = file_name(words[1]);
    if (!equal(script, "test-driver") && !equal(script, "tap-driver.sh")) return;
    int saved = errno;
    become("automake", words);
    errno = saved;
}
