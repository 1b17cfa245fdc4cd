// A breakpoint is a `call` written over a function's first five bytes.

#include "../objects.h"

#define CALL_MASK ((1ul << 8 * SITE_BYTES) - 1)
#define JUMP_BYTES 14

// One store within one cache line, so that another thread sees either all five bytes or none.
static bool replace(uintptr_t at, uint64_t old, uint64_t new) {
    unsigned shift = at % 64 > 56 ? at % 64 - 56 : 0;
    uint64_t *word = (uint64_t *)(at - shift), seen = *word, mask = CALL_MASK << 8 * shift;
    while ((seen & mask) == old << 8 * shift) {
        uint64_t wanted = (seen & ~mask) | new << 8 * shift;
        if (__atomic_compare_exchange_n(word, &seen, wanted, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            return true;
        }
    }
    return false;
}

bool set_breakpoint(const Object *object, const Site *site, bool is_wanted) {
    uint64_t call = 0xe8 | (uint64_t)(uint32_t)(object->table->end_of_code - site->at - SITE_BYTES) << 8;
    return replace(object->base + site->at, is_wanted ? site->original : call, is_wanted ? call : site->original);
}

__attribute__((used)) static void on_call(uintptr_t *way_back) { on_breakpoint(*way_back -= SITE_BYTES); }

// A way into C that keeps every register, whatever the alignment of the stack.
#define WAY_IN(name, function)                                                                   \
    extern const char name[] __attribute__((visibility("hidden")));                              \
    __asm__(".text\n" #name ": pushf\n"                                                          \
            ".irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11,rbx\n push %\\r\n .endr\n"                 \
            "mov %rsp, %rbx\n and $-16, %rsp\n lea 88(%rbx), %rdi\n call " #function "\n"        \
            "mov %rbx, %rsp\n"                                                                   \
            ".irp r,rbx,r11,r10,r9,r8,rdi,rsi,rdx,rcx,rax\n pop %\\r\n .endr\n popf\n ret\n")
WAY_IN(from_breakpoint, on_call);
WAY_IN(from_loader, find_objects);

static void write_jump(uintptr_t at, const char *to) {
    *(volatile uint64_t *)(at + 6) = (uintptr_t)to;
    *(volatile uint32_t *)(at + 2) = 0;
    *(volatile uint16_t *)at = 0x25ff;
}

// This library may be too far away for a call, so a jump to it goes after the program's code.
bool prepare(Object *object, const Table *table) {
    uintptr_t base = object->base, jump = base + table->end_of_code;
    if (!unprotect(table->count ? base + table->sites->at : jump, jump + JUMP_BYTES)) return false;
    for (const Site *site = table->sites; site < table->sites + table->count; site++) {
        if ((*(const uint64_t *)(base + site->at) & CALL_MASK) != site->original) return false;
    }
    write_jump(jump, from_breakpoint);
    return true;
}

// The function lies in a slot of 16 bytes.
void follow_loader(uintptr_t empty) {
    const unsigned char *code = (const unsigned char *)empty;
    code += starts_with((const char *)code, "\xf3\x0f\x1e\xfa") ? 4 : 0;
    bool is_padded = code[1] == 0x90 || code[1] == 0x66 || code[1] == 0x0f;
    if (empty % 16 || *code != 0xc3 || !is_padded) return;
    if (unprotect(empty, empty + JUMP_BYTES)) write_jump(empty, from_loader);
}
