// All that the preloaded libraries do differently on each processor.

#if defined(__x86_64__)
// The first two arguments and the result of a syscall that a signal has stopped.
#define ARGUMENT(context, at) (context)->uc_mcontext.gregs[(at) ? REG_RSI : REG_RDI]
#define RESULT(context) (context)->uc_mcontext.gregs[REG_RAX]
// It has calls that take a path with no folder, such as `open` beside `openat`.
#define HAS_OLDER_CALLS 1
#elif defined(__aarch64__)
#define ARGUMENT(context, at) (context)->uc_mcontext.regs[at]
#define RESULT(context) (context)->uc_mcontext.regs[0]
#define HAS_OLDER_CALLS 0
#endif
