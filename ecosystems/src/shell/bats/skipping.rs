//! Skips tests by standing in for `bats-exec-test`. bats' own filters see names without their files.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use bstr::ByteSlice;
use rtrace_tracer::Exec;

use super::scripts::Test;
use crate::shared::additions::{Addition, SIGN, UserValue};
use crate::shared::injection::Injection;
use crate::shared::outcomes;
use crate::shared::selection::GivenSelection;
use crate::shared::wrapper::{self, Call, Wrapper};

const VARIABLE: &str = "BASH_ENV";
/// Holds the user's own value.
const DISPLACED: &str = "displaced-bash-env";

pub const ADDITION: Addition =
    Addition { variable: VARIABLE, theirs: UserValue::InFile(DISPLACED) };
pub const WRAPPER: Wrapper = Wrapper { name: "bats", serve };

pub fn inject(injection: &mut Injection) -> io::Result<()> {
    WRAPPER.link(injection)?;
    injection.write(DISPLACED, injection.variable(VARIABLE).unwrap_or_default().as_bytes())?;
    let script = injection.write("bash-env.sh", include_str!("bash-env.sh"))?;
    injection.set(VARIABLE, script);
    Ok(())
}

/// Whether this start of a test will first go through the wrapper.
pub fn is_still_to_come(exec: &Exec) -> bool {
    exec.variable(VARIABLE).is_some_and(|script| script.contains_str(SIGN))
}

fn serve(Call { words, additions }: Call) -> i32 {
    let [script, rest @ ..] = words.as_slice() else { return 127 };
    let (mut command, arguments) = (Command::new(script), wrapper::words(rest));
    additions.withdraw(command.args(rest));
    let (Some(test), Some(folder)) = (Test::of(&arguments), std::env::var_os("BATS_CWD")) else {
        return wrapper::exec(&mut command);
    };
    let name = test.name(folder.as_bytes());
    if GivenSelection::runs(&name) {
        return outcomes::run_test(&name, &mut command);
    }
    // bats counts these lines, and with -x its formatters expect the first.
    let Test { flags, function, number_in_suite, .. } = test;
    if flags.iter().any(|flag| flag == "-x") {
        println!("begin {number_in_suite} {function}");
    }
    println!("ok {number_in_suite} {function} # skip no change affects it");
    0
}
