//! The command line of `go test`. A test can ask for `-v`, `-json` implies it, and `-coverprofile`
//! implies `-cover`, so those stay.

use bstr::BString;

use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Part, Style, Syntax, strip};

pub const SYNTAX: Syntax = Syntax {
    style: Style::Go,
    // `go` takes its own flags even from after one that is meant for the test.
    is_greedy: false,
    flags: &[
        (Filters, One, "-run -skip"),
        (Reports, One, "-p"),
        (Reports, Nothing, "-failfast -fullpath -x"),
        (
            Stays,
            Nothing,
            "-v -json -short -race -msan -asan -cover -a -c -n -work -trimpath -benchmem -buildvcs
             -modcacherw -linkshared -artifacts",
        ),
        (
            Stays,
            One,
            "-count -cpu -parallel -timeout -shuffle -list -bench -benchtime -fuzz -fuzztime -tags -o
             -mod -modfile -overlay -vet -exec -toolexec -gcflags -asmflags -ldflags -covermode
             -coverpkg -coverprofile -outputdir -cpuprofile -memprofile -trace -C",
        ),
    ],
};

pub fn kept_words(words: &[BString]) -> Option<KeptWords> {
    let arguments = words.strip_prefix(&["test".into()])?;
    let is_args = |word: &BString| word == "-args" || word == "--args";
    let (own, passed) =
        arguments.split_at(arguments.iter().position(is_args).unwrap_or(arguments.len()));
    let parts = SYNTAX.parse(own);
    // The packages are the first run of words, unless an unknown flag comes before it.
    let start = parts.iter().position(|part| !matches!(part, Part::Flag { .. }));
    let (before, rest) = parts.split_at(start.unwrap_or(parts.len()));
    let (packages, rest) = rest.split_at(rest.iter().take_while(|it| it.word().is_some()).count());
    // From a later word on, all goes to the test as it is.
    let may_end_flags = |part: &Part| match part {
        Part::Unknown(words) => words.len() > 2,
        _ => part.word().is_some(),
    };
    let (after, raw) = rest.split_at(rest.iter().position(may_end_flags).unwrap_or(rest.len()));
    // These flags apply only to the packages that are named.
    let shape_build = parts.iter().any(|part| part.is("-gcflags -asmflags"))
        || packages.iter().filter_map(Part::word).any(|word| word.ends_with(b".go"));
    let kept = [
        KeptWords::whole(&words[..1]),
        strip(before, Stays),
        strip(packages, if shape_build { Stays } else { Reports }),
        strip(after, Stays),
        KeptWords::whole(&Vec::from_iter(raw.iter().flat_map(Part::words).cloned())),
        KeptWords::whole(passed),
    ];
    kept.into_iter().reduce(KeptWords::then)
}
