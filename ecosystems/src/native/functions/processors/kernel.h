// The way to the kernel on each processor, and what else the shared code must know of it.

#if defined(__x86_64__)
// The bits of a word that are an address, and how many of those a process can use.
#define ADDRESS_IN(word) (word)
#define ADDRESS_BITS 47
// How many bytes a breakpoint covers.
#define SITE_BYTES 5
// A thread's stack shows every function that it is in.
#define STACK_SHOWS_ALL 1

static inline long kernel(long number, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
#elif defined(__aarch64__)
// The top byte may be a tag.
#define ADDRESS_IN(word) ((word) << 8 >> 8)
#define ADDRESS_BITS 48
#define SITE_BYTES 4
// The last way back may be in a register, which the kernel does not show.
#define STACK_SHOWS_ALL 0

static inline long kernel(long number, long a, long b, long c, long d, long e) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}
#endif
