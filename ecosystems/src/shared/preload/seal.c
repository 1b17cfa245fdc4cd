// Inside a program that rtrace starts only to list tests: ends it before it can write anything, or
// start another program.
//
// ctest evaluates the project's scripts even to list, and always opens its log. That alone goes
// nowhere. To feign anything else could give another listing than the run will have.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "basics.h"
#include "processor.h"

#define REFUSED 86
#define WRITES (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define GIVE(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ON(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), GIVE(verdict)
#define TRAP(call) ON(call, SECCOMP_RET_TRAP)
#define BY_FLAGS(call, at, flags, with, without)                                                   \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 4), LOAD(args[at]),                         \
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flags, 0, 1), GIVE(with), GIVE(without)

static struct sock_filter rules[] = {
    LOAD(nr),
#if HAS_OLDER_CALLS
    BY_FLAGS(open, 1, WRITES, SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW),
    TRAP(fork), TRAP(vfork), TRAP(creat), TRAP(mkdir), TRAP(rmdir), TRAP(unlink), TRAP(mknod),
    TRAP(rename), TRAP(link), TRAP(symlink), TRAP(chmod), TRAP(utime), TRAP(utimes),
#endif
    BY_FLAGS(openat, 2, WRITES, SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW),
    BY_FLAGS(clone, 0, CLONE_THREAD, SECCOMP_RET_ALLOW, SECCOMP_RET_TRAP),
    // A filter cannot read their flags. The C library falls back on the older calls.
    ON(clone3, SECCOMP_RET_ERRNO | ENOSYS), ON(openat2, SECCOMP_RET_ERRNO | ENOSYS),
    TRAP(execve), TRAP(execveat), TRAP(truncate), TRAP(mkdirat), TRAP(unlinkat), TRAP(mknodat),
    TRAP(renameat), TRAP(renameat2), TRAP(linkat), TRAP(symlinkat), TRAP(fchmod), TRAP(fchmodat),
    TRAP(utimensat),
    GIVE(SECCOMP_RET_ALLOW),
};

static long nowhere;

// A listing that is complete by now still counts.
__attribute__((noreturn)) static void stop(void) {
    fflush(stdout);
    _exit(REFUSED);
}

// A preset may put a log anywhere. ctest writes it as `NAME.tmp` and five digits, as no script does.
static bool is_log(const char *path) {
    for (; *path; path++) {
        const char *rest = after(path, "/Testing"), *digits = after(path, ".tmp");
        if (rest && (!*rest || after(rest, "/Temporary"))) return true;
        int count = 0;
        while (digits && digits[count] >= '0' && digits[count] <= 'f') count++;
        if (count == 5 && !digits[count]) return true;
    }
    return false;
}

// The calls by which the C library makes a log, and which argument of each is the path.
static const struct Call {
    int number, path;
    enum { OPENS, MAKES_FOLDER, OTHER } kind;
} calls[] = {
    {SYS_openat, 1, OPENS},
#if HAS_OLDER_CALLS
    {SYS_open, 0, OPENS}, {SYS_mkdir, 0, MAKES_FOLDER}, {SYS_unlink, 0, OTHER}, {SYS_rename, 0, OTHER},
#else
    {SYS_mkdirat, 1, MAKES_FOLDER}, {SYS_unlinkat, 1, OTHER}, {SYS_renameat, 1, OTHER},
#endif
};

static long feign(const struct Call *call, const char *path) {
    if (!*path) return -ENOENT;
    if (call->kind == MAKES_FOLDER && syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0) return -EEXIST;
    if (!is_log(path)) stop();
    return call->kind == OPENS ? syscall(SYS_dup, nowhere) : 0;
}

static void on_call(int signal, siginfo_t *about, void *stopped) {
    (void)signal;
    ucontext_t *context = stopped;
    for (const struct Call *call = calls; call < calls + sizeof calls / sizeof *calls; call++) {
        if (call->number != about->si_syscall) continue;
        RESULT(context) = feign(call, (const char *)ARGUMENT(context, call->path));
        return;
    }
    stop();
}

// libuv blocks every signal as it forks, and the kernel would then kill the process.
EXPORTED pid_t fork(void) { stop(); }

__attribute__((constructor)) static void start(void) {
    static const struct rlimit no_core;
    static struct sigaction action = {.sa_sigaction = on_call, .sa_flags = SA_SIGINFO};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    nowhere = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
    if (nowhere < 0 || setrlimit(RLIMIT_CORE, &no_core) || sigaction(SIGSYS, &action, NULL) ||
        prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter)) {
        _exit(REFUSED);
    }
}
