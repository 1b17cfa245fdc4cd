//! Real code from a real compiler, checked against what the linker knows of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, elf};

use super::instruction::Instruction;
use super::listing::Listing;
use super::{PROCESSOR, words};
use crate::native::machine::processors::code::{Operand, is_compared};
use crate::native::machine::{Image, Parts, Way, names};

/// All of the standard library, as some thousands of optimised functions.
const LIBRARY: &str = "-Wl,--whole-archive -l:libstdc++.a -Wl,--no-whole-archive -Wl,--emit-relocs";
const LOWER_BITS: [u32; 6] = [
    elf::R_AARCH64_ADD_ABS_LO12_NC,
    elf::R_AARCH64_LDST8_ABS_LO12_NC,
    elf::R_AARCH64_LDST16_ABS_LO12_NC,
    elf::R_AARCH64_LDST32_ABS_LO12_NC,
    elf::R_AARCH64_LDST64_ABS_LO12_NC,
    elf::R_AARCH64_LDST128_ABS_LO12_NC,
];
const VARIABLES: &str = r#"
int puts(const char *);
static int first = 1, second = 2, third = 3, row[40] = {4}, last = 5;
static long left, right;
long one, other;
static struct { int a, b, c; } items[9] = {{6}};
void sets(int n) { first = second = third = last = row[n] = items[n].c = n; }
int reads(void) { return third; }
int indexes(int n) { return row[n] + items[n].b; }
static int years[300];
void fills(long n) { years[n] = n; }
int before(unsigned long n) { return row[n - 1]; }
int biased(long n) { return years[n - 400]; }
static long guard;
long acquires(long n) { return __atomic_load_n(&guard, __ATOMIC_ACQUIRE) + n; }
void pairs(long n) { left = n, right = n + 1; }
long sums(void) { return left + right; }
void swaps(long a, long b) { other = a, one = b; }
void keeps(long a, long b) { one = a, other = b; }
int chooses(int n) { return *(n ? &second : &last); }
int loops(int n) { while (n--) puts("a"), last += third; return last; }
int cases(int n) {
    for (;; n++) switch (n) {
        case 0: puts("a"); case 1: puts("b"); second++; break; case 2: return third; case 3: puts("c"); break;
        case 4: last++; break; case 5: puts("d"); case 6: return row[3]; case 7: first--; break; case 8: return 8;
        case 9: puts("e"); break; case 10: right++; break; case 11: puts("f"); case 12: return 12;
    }
}
int main() {}
"#;

fn build(folder: &Path, source: &str, flags: &str) -> std::path::PathBuf {
    std::fs::write(folder.join("main.c"), source).unwrap();
    let mut compiler = Command::new("aarch64-linux-gnu-gcc");
    compiler.args(["main.c", "-o", "out"]).args(flags.split(' ')).arg("-lm").current_dir(folder);
    assert!(compiler.status().unwrap().success());
    folder.join("out")
}

/// Each instruction that the linker completed, with the address if that is not a slot of its own.
fn relocations(program: &Path) -> BTreeMap<u64, Option<u64>> {
    let bytes = std::fs::read(program).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let each = text.relocations().map(|(at, it)| match (it.flags(), it.target()) {
        (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol))
            if LOWER_BITS.contains(&r_type) =>
        {
            let symbol = file.symbol_by_index(symbol).unwrap();
            let is_here = !symbol.is_undefined();
            (at, is_here.then(|| symbol.address().wrapping_add_signed(it.addend())))
        }
        _ => (at, None),
    });
    each.collect()
}

/// Gives how many addresses the program completes, and how many of those rtrace is sure of.
fn check_addresses(program: &Path) -> (usize, usize) {
    let (image, relocations) = (Image::read(program).unwrap(), relocations(program));
    let (text, mut all, mut sure) = (image.section(".text").unwrap().range.clone(), 0, 0);
    let functions = image.symbols.iter().zip((PROCESSOR.decode)(&image).unwrap());
    for (symbol, found) in functions.filter(|it| {
        is_compared(it.0)
            && !it.0.key.starts_with(names::OUTLINED)
            && text.contains(&it.0.range.start)
    }) {
        let listing = Listing::read(&image, symbol.range.clone()).unwrap();
        for (word, at) in words(&image, symbol.range.clone()) {
            let kept = u32::from_le_bytes(found.code.as_chunks().0[listing.number_of(at).unwrap()]);
            let instruction = Instruction::decode(word, at);
            if !matches!(instruction, Instruction::Add { .. } | Instruction::Access(_)) {
                continue;
            }
            let place = format!("{} at {at:x}", symbol.key);
            assert!(kept == word || relocations.contains_key(&at), "{place} has no address");
            let Some(Some(address)) = relocations.get(&at) else { continue };
            let is_it = |operand: &Operand| match operand {
                Operand::Load(it) | Operand::LikelyLoad(it) => it.start == *address,
                Operand::Address(it, _) | Operand::LikelyAddress(it, _) => it == address,
                Operand::Anything(it) => it.contains(address),
                Operand::Call(_) | Operand::Variables(_) => false,
            };
            assert!(found.operands.iter().any(is_it), "{place} uses {address:x}");
            all += 1;
            sure += usize::from(kept & instruction.constant_bits() == 0);
        }
    }
    (all, sure)
}

fn digests(program: &Path) -> BTreeMap<String, rtrace_model::Digest> {
    let parts = Parts::read(program, Path::new("/")).unwrap();
    let code = parts.image.symbols.iter().zip(&parts.bodies).filter(|it| it.0.is_code);
    code.map(|(symbol, body)| (symbol.key.clone(), body.digest())).collect()
}

/// Each function's name with that of something which it may read or write.
fn uses(program: &Path) -> BTreeSet<String> {
    let parts = Parts::read(program, Path::new("/")).unwrap();
    let all = parts.bodies.iter().enumerate().take(parts.whole());
    let all = all.flat_map(|(at, body)| body.uses.iter().map(move |used| (at, *used)));
    let named = all.filter(|(_, (_, way))| *way == Way::Address);
    named.map(|(at, used)| format!("{} {}", parts.key(at), parts.key(used.0))).collect()
}

mod with_tools {
    use super::*;

    #[test]
    fn arm64_code_shows_each_address_that_the_linker_gave_it_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        for flags in ["-O0", "-O2", "-O2 -fno-pie -no-pie"] {
            let program = build(folder.path(), VARIABLES, &format!("{flags} {LIBRARY}"));
            let (all, sure) = check_addresses(&program);
            assert!(all > 2000 && sure * 100 > all * 98, "{flags}: {sure} of {all}");
        }
    }

    #[test]
    fn arm64_code_includes_the_runs_that_it_shares_with_other_functions() {
        let folder = tempfile::tempdir().unwrap();
        let source = r#"
            int rate = 1;
            int main() {}
            __asm__(".text\n reads: adrp x8, rate\n bl OUTLINED_FUNCTION_7\n ret\n"
                    "OUTLINED_FUNCTION_7: ldr w0, [x8, :lo12:rate]\n ret\n after: ret");"#;
        assert!(uses(&build(folder.path(), source, "-O0")).contains("reads rate"));
    }

    #[test]
    fn arm64_code_uses_what_it_reaches_from_each_of_many_addresses_in_one_register() {
        let folder = tempfile::tempdir().unwrap();
        let source = r#"
            long a = 1, b = 1, c = 1, d = 1, e = 1, f = 1, g = 1, h = 1;
            int main() {}
            __asm__(".text\n tables: adrp x9, a\n add x9, x9, :lo12:a\n"
                    "cbz x0, 1f\n add x8, x9, 8\n br x3\n"
                    "1: cbz x1, 2f\n add x8, x9, 16\n br x4\n"
                    "2: add x8, x9, 24\n br x5\n"
                    "ldr x0, [x8, 32]\n ret\n"
                    "shared: adrp x9, a\n add x9, x9, :lo12:a\n add x8, x9, 8\n cbz x0, 2f\n"
                    "1: ldr x0, [x8, 32]\n ret\n"
                    "2: add x8, x9, 16\n cbz x1, 1b\n add x8, x9, 24\n b 1b\n"
                    "mixed: adrp x9, a\n add x9, x9, :lo12:a\n mov x8, x9\n cbz x0, 2f\n"
                    "cbz x4, 1f\n add x8, x9, 8\n"
                    "1: ldr x0, [x8, 32]\n ret\n"
                    "2: add x8, x8, 8\n cbnz x1, 2b\n b 3f\n"
                    "3: cbz x2, 4f\n add x8, x9, 16\n 4: b 1b\n"
                    "steps: adrp x8, a\n add x8, x8, :lo12:a\n"
                    "1: ldrb w0, [x8], 1\n cbnz w0, 1b\n ret\n after: ret");"#;
        let uses = uses(&build(folder.path(), source, "-O0"));
        for used in ["tables f", "tables h", "shared f", "shared h", "mixed g", "steps a"] {
            assert!(uses.contains(used), "{used}");
        }
        assert!(!uses.contains("steps h"));
    }

    #[test]
    fn arm64_code_uses_the_variables_of_a_handler_that_no_call_leads_to() {
        let folder = tempfile::tempdir().unwrap();
        let source = "int reads, faults;
            int main(int, char **words) {
                reads++;
                try { reads += **(volatile char **)words; } catch (...) { faults++, reads++; }
            }";
        std::fs::write(folder.path().join("main.cc"), source).unwrap();
        let program = build(folder.path(), "", "-O2 -fnon-call-exceptions main.cc -lstdc++");
        assert!(uses(&program).contains("main faults"));
    }

    #[test]
    fn arm64_code_that_only_moves_is_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let before = digests(&build(folder.path(), "int main() {}", LIBRARY));
        let after = digests(&build(folder.path(), VARIABLES, LIBRARY));
        let differ = Vec::from_iter(before.keys().filter(|it| before.get(*it) != after.get(*it)));
        assert!(differ.len() * 100 < before.len(), "{differ:?}");
    }

    #[test]
    fn arm64_code_uses_the_variables_that_it_reaches_from_another() {
        let folder = tempfile::tempdir().unwrap();
        let uses = |flags: &str| uses(&build(folder.path(), VARIABLES, flags));
        for level in ["-O1", "-O2", "-O3", "-Os"] {
            let (plain, anchored) = (uses(&format!("{level} -fno-section-anchors")), uses(level));
            assert!(plain.contains("cases right") && plain != anchored, "{level}");
            assert!(
                !anchored.contains("reads row") && !anchored.contains("acquires right"),
                "{level}"
            );
            assert!(plain.contains("before row") && plain.contains("biased years"), "{level}");
            assert_eq!(Vec::from_iter(plain.difference(&anchored)), [""; 0], "{level}");
        }
    }
}
