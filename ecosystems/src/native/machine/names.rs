//! What the names of symbols say: which belong to a runtime or a test framework, and not to the project.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Keys of the parts that are no symbols.
pub const WHOLE: &str = "(start-up)";
pub const EXPORTS: &str = "(exports)";
/// How LLVM's names start for runs of instructions that several functions share.
pub const OUTLINED: &str = "OUTLINED_FUNCTION";

macro_rules! matcher {
    ($(#[$doc:meta])* $name:ident, $pattern:expr) => {
        $(#[$doc])*
        pub fn $name(key: &str) -> bool {
            static PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern($pattern));
            PATTERN.is_match(key.as_bytes())
        }
    };
}

fn pattern(text: &str) -> Regex {
    let built = RegexBuilder::new(text).ignore_whitespace(true).unicode(false).build();
    built.expect("the patterns are tested")
}

matcher!(
    /// It is in the namespace of a standard library.
    is_standard,
    r"^_Z (T[VISTCHW]|GV)? Z* N? [KRO]* (S[taibsod] | 9__gnu_cxx | 10__cxxabiv1)
      | ^_ZN (3std|4core|5alloc|4test) \d .* 17h[0-9a-f]{16}E | ^_R.*_(3std|4test)"
);
matcher!(
    /// It is in that of a test framework, or is the variable that registers a test.
    is_of_a_framework,
    r"^_Z (T[VISTCHW]|GV)? Z* N? [KRO]* (7testing|5Catch|7doctest)
      | _Test(10test_info_|24gtest_registering_dummy_)E | \d(gtest_\w+_(dummy|registered)_|autoRegistrar\d|DOCTEST_ANON_VAR_)"
);
matcher!(
    /// Counters of coverage tools and sanitizers, and what the C runtime keeps.
    is_of_a_tool,
    r"^(__libc_|__aarch64_|__stack_chk_guard|__gcov|__prof|__llvm|__asan|__odr_asan|__[tml]san|__ubsan|_ZZ?N\d+__(sanitizer|[altm]san|ubsan|interception)|DW\.ref\.|(__dso_handle|(__)?data_start|__TMC_END__|__bss_start|_edata)$)"
);
matcher!(is_made_by_the_compiler, r"^(_ZT|_ZG|DW\.ref\.|__dso_handle)");
matcher!(
    /// The compiler wrote it to initialise the globals of a source, or a macro did to register a test.
    is_initialiser,
    r"^_GLOBAL__(sub_)?I_ | __static_initialization_and_destruction | ^__cxx_global_var_init | _Test13AddToRegistryEv"
);
matcher!(
    /// The C runtime's own, which refer to whatever lies at the edge of a section.
    is_idle,
    r"^(frame_dummy|__do_global_dtors_aux|(de)?register_tm_clones)$"
);
matcher!(
    /// Compilers split these off a function. They are not called as one is.
    is_split_off,
    r"^\S*\.(cold|__part|eh) | ^OUTLINED_FUNCTION"
);
matcher!(
    registers_tests,
    r"^_ZN (7testing8internal(23MakeAndRegisterTestInfo|\d+TypeParameterizedTest|\d+ParameterizedTestSuite) | 5Catch7AutoReg | 7doctest6detail7regTest)"
);
matcher!(
    /// A framework's function or variable through which a test file can change all tests.
    steers_a_framework,
    r"Environment | FLAGS_ | [lL]istener | InitGoogle | Reporter | Translator | DefaultValue"
);
matcher!(
    /// A function of a library that touches nothing but its arguments.
    is_pure,
    r"^(_Z[nd][walm]|(mem(cpy|move|set|cmp|chr)|str(len|n?cmp|n?cpy|r?chr)|malloc|calloc|free)$|__cxa_(atexit|guard|(begin|end)_catch|rethrow|pure)|_Unwind_Resume|__stack_chk_fail|__gxx_personality|__dynamic_cast|__libc_single_threaded|_ZNSt8ios_base4Init)"
);
matcher!(
    /// A function of a library from which no call comes back.
    never_returns,
    r"^(abort|_?exit|__assert_fail|__stack_chk_fail|_Unwind_Resume|__cxa_(throw\w*|rethrow|bad_\w+|call_\w+)|_ZSt9terminatev|_ZSt\d+__throw_\w+)$"
);
matcher!(
    /// A function or variable of the standard library that reaches beyond its arguments.
    is_far_reaching,
    r"locale6global | sync_with_stdio | thread | set_(terminate|new_handler) | ^_ZSt\dw?c(out|err|in|log) | filesystem | fstream | filebuf"
);

pub fn is_plumbing(key: &str) -> bool {
    is_standard(key) || is_of_a_framework(key) || is_of_a_tool(key)
}

/// The name of the function that a piece was split off.
pub fn without_suffix(key: &str) -> &str {
    key.split([' ', '.']).next().unwrap_or(key)
}

/// For a function that keeps a line's number only to report a failure there: which argument that is.
pub fn line_argument(name: &str) -> Option<usize> {
    const REPORTERS: [(&str, usize); 8] = [
        ("__assert_fail", 2),
        ("_ZN7testing8internal12AssertHelperC", 3),
        ("_ZN7testing8internal8GTestLogC", 3),
        ("_ZN7testing8internal9DeathTest6Create", 3),
        ("_ZN7testing11ScopedTrace", 2),
        ("_ZN7testing8internal8MockSpec", 2),
        ("_ZN5Catch14SourceLineInfoC", 2),
        ("_ZN7doctest6detail13ResultBuilderC", 3),
    ];
    let (_, argument) = REPORTERS.iter().find(|(start, _)| name.starts_with(start))?;
    // With another signature, the line is some other argument.
    (!name.starts_with("_Z") || name.contains("PKci") || name.contains("PKcm")).then_some(*argument)
}

/// For people.
pub fn readable(key: &str) -> String {
    let (name, source) = key.split_once(' ').unwrap_or((key, ""));
    // A guard stands for its variable.
    let name = &*name.replacen("_ZGV", "_Z", 1);
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    if let Ok(demangled) = rustc_demangle::try_demangle(name)
        && (name.starts_with("_R") || name.contains("17h"))
    {
        return format!("{demangled:#}");
    }
    let demangled = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    let name = demangled
        .and_then(|it| it.demangle_with_options(&options).ok())
        .unwrap_or_else(|| name.into());
    // That of a local variable has the parameters of its function.
    let name = name
        .split_once('(')
        .zip(name.rsplit_once(")::"))
        .map_or(name.clone(), |(start, end)| format!("{}()::{}", start.0, end.1));
    let name = if name.starts_with("()::") { name.replacen("()::", "", 1) } else { name };
    match (key, source) {
        (WHOLE, _) => "how it starts".into(),
        (EXPORTS, _) => "the names that it exports".into(),
        (_, "") => name,
        _ => format!("{name} of {source}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_plumbing_by_its_own_namespace_and_not_by_its_arguments() {
        for (key, expected) in [
            ("_ZNSt6vectorI4CartSaIS0_EE5clearEv", true),
            ("_ZTVN7testing8internal15TestFactoryImplI12Tax_Vat_TestEE", true),
            ("_ZN12Tax_Vat_Test10test_info_E", true),
            ("_ZStL8__ioinit cases.cc", true),
            ("__gcov0.main", true),
            ("_ZN12Tax_Vat_Test8TestBodyEv", false),
            ("_ZN4Cart3addERKSt6vectorIiSaIiEE", false),
            ("_ZZN4shop7testing4rateEvE4kept", false),
            ("_ZN4core6Config8instanceE", false),
            ("_ZN4core3fmt5write17h0123456789abcdefE", true),
            ("data_start_time", false),
        ] {
            assert_eq!(is_plumbing(key), expected, "{key}");
        }
        assert_eq!(readable("_ZN4Cart3addEi cart.cc"), "Cart::add of cart.cc");
    }
}
