//! GoogleTest, alone or under CTest. The preloaded library asks this module for the name of a
//! program's cases and for its filter, and sends the markers itself.

mod filter;
mod shards;

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use rtrace_tracer::Exec;

use self::filter::Filter;
use crate::preload::{self, Asker, Reply};
use crate::selection::Handed;
use crate::{Role, Runner, Wrapper, ctest, wrapper};

pub(crate) struct GoogleTest;

/// The value of `--gtest_NAME`, which is empty for a switch.
fn flag<'a>(word: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let rest = word.strip_prefix(b"--gtest_")?.strip_prefix(name.as_bytes())?;
    rest.strip_prefix(b"=").or(rest.is_empty().then_some(rest))
}

fn has_flag(words: &[BString], name: &str) -> bool {
    words.iter().any(|word| flag(word, name).is_some())
}

/// Whether a switch is on, by a flag or else by its variable.
fn is_on(words: &[BString], name: &str) -> bool {
    match words.iter().rev().find_map(|word| flag(word, name)) {
        Some(value) => !matches!(value.first(), Some(b'0' | b'f' | b'F')),
        None => {
            std::env::var_os(format!("GTEST_{}", name.to_uppercase())).is_some_and(|it| it != "0")
        }
    }
}

impl Runner for GoogleTest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        has_flag(&exec.arguments, "list_tests").then_some(Role::Discovery)
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[Wrapper { name: "gtest", serve: |words| Asker::serve(words, answer) }]
    }
}

/// Whether a command runs one case, as those of `gtest_discover_tests` do.
pub(crate) fn names_one_case(command: &[BString]) -> bool {
    let filter = command.iter().rev().find_map(|word| flag(word, "filter"));
    filter.is_some_and(|filter| filter.find_byteset("*?:-").is_none())
}

pub(crate) fn is_linked_into(program: &[u8]) -> bool {
    let holds = |section, text| preload::holds(&program.to_path_lossy(), section, text);
    holds(".dynstr", "libgtest") || holds(".interp", "/") && holds(".rodata", "[ RUN      ] ")
}

/// Where the ctest that started this helper's asker, or is that asker, leaves word for a command.
fn order_path(ctest: &str, command: &[BString]) -> PathBuf {
    wrapper::file(&format!("gtest-{ctest}-{}", blake3::hash(&bstr::join("\0", command))))
}

/// Tells the program that ctest will start as `command` what to call its cases, and which to skip.
pub(crate) fn leave_order(
    command: &[BString],
    unit: &BString,
    skipped: Option<&[BString]>,
) -> io::Result<()> {
    let fields = [unit].into_iter().chain(skipped.into_iter().flatten());
    std::fs::write(order_path(&parent_id().to_string(), command), bstr::join("\0", fields))
}

/// The program's unit, and the cases to skip.
fn order(program: &Asker, words: &[BString]) -> io::Result<(BString, Vec<BString>)> {
    if let Ok(ctest) = std::env::var(ctest::VARIABLE) {
        let order = std::fs::read(order_path(&ctest, words))?;
        let mut fields = order.split_str("\0").map(BString::from);
        return Ok((fields.next().unwrap_or_default(), fields.collect()));
    }
    let path = program.program.strip_prefix(&program.root).unwrap_or(&program.program);
    let unit = BString::from(path.as_os_str().as_bytes());
    let skipped = Handed::read(|known, _| known == unit).map(|handed| {
        handed.known().filter(|case| !handed.meet(case)).map(|case| case.id.clone()).collect()
    });
    Ok((unit, skipped.unwrap_or_default()))
}

fn answer(program: &Asker, reply: &mut Reply) -> io::Result<()> {
    let words = &program.words;
    if is_on(words, "list_tests") {
        return Ok(());
    }
    let (unit, mut skipped) = order(program, words)?;
    reply.name_cases(&unit);
    reply.withdraw_others();
    let (filter, shard) = (Filter::of(words), shards::Shard::of_this_process());
    if !skipped.is_empty() || !filter.takes_all() || shard.is_some() {
        reply.marker("deselected", &[("name", b"gtest")]);
    }
    if skipped.is_empty() || is_on(words, "fail_if_no_test_selected") {
        return Ok(());
    }
    let Some(shard) = shard else { return filter.extend(&skipped, reply) };
    // GoogleTest deals out the cases that pass the filter. Those that it dealt must stay put, or
    // two shards with different skip lists could each leave a case to the other.
    let Some(others) = shard.others(program, words) else {
        return Ok(());
    };
    skipped.extend(others);
    shards::VARIABLES.iter().for_each(|name| reply.remove_variable(name));
    filter.extend(&skipped, reply)
}
