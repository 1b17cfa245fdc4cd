//! GoogleTest, alone or under CTest. The preloaded library asks this module for the name of a
//! program's cases and for its filter, and sends the markers itself.

mod command;
mod filter;
mod flags;
mod shards;

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use rtrace_collector::Role;
use rtrace_tracer::Exec;

pub use self::command::is_linked_into;
use self::filter::Filter;
use self::flags::{flag, has_flag, is_on};
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::preload::{Caller, Reply};
use crate::shared::selection::GivenSelection;
use crate::shared::wrapper::{self, Wrapper};

pub struct GoogleTest;

/// Holds the process ID of the ctest that has left word for its programs.
pub const CTEST_VARIABLE: &str = "RTRACE_CTEST";

impl Runner for GoogleTest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        has_flag(&exec.arguments, "list_tests").then_some(Role::Discovery)
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[Wrapper { name: "gtest", serve: |call| Caller::serve(call, answer) }]
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        command::kept_words(program, words, start)
    }
}

/// Whether a command runs one case, as those of `gtest_discover_tests` do.
pub fn names_one_case(command: &[BString]) -> bool {
    let filter = command.iter().rev().find_map(|word| flag(word, "filter"));
    filter.is_some_and(|filter| filter.find_byteset("*?:-").is_none())
}

/// Where the ctest that started this helper's caller, or is that caller, leaves word for a command.
fn order_path(ctest: &str, command: &[BString]) -> PathBuf {
    wrapper::file(&format!("gtest-{ctest}-{}", blake3::hash(&bstr::join("\0", command))))
}

/// Tells the program that ctest will start as `command` what to call its cases, and which to skip.
pub fn leave_order(
    command: &[BString],
    unit: &BString,
    skipped: Option<&[BString]>,
) -> io::Result<()> {
    let fields = [unit].into_iter().chain(skipped.into_iter().flatten());
    std::fs::write(order_path(&parent_id().to_string(), command), bstr::join("\0", fields))
}

/// The program's unit, and the cases to skip.
fn order(program: &Caller, words: &[BString]) -> io::Result<(BString, Vec<BString>)> {
    if let Ok(ctest) = std::env::var(CTEST_VARIABLE) {
        let order = std::fs::read(order_path(&ctest, words))?;
        let mut fields = order.split_str("\0").map(BString::from);
        return Ok((fields.next().unwrap_or_default(), fields.collect()));
    }
    let path = program.program.strip_prefix(&program.root).unwrap_or(&program.program);
    let unit = BString::from(path.as_os_str().as_bytes());
    let skipped = GivenSelection::after_building(&unit, false).map(|given| {
        given
            .known()
            .filter(|case| case.unit == unit && !given.meet(case))
            .map(|case| case.id.clone())
            .collect()
    });
    Ok((unit, skipped.unwrap_or_default()))
}

fn answer(program: &Caller, reply: &mut Reply) -> io::Result<()> {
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
