//! Which tests a scope reaches, and the tests that run whatever has changed.

use crate::check;

#[test]
fn a_change_spreads_along_each_relation_and_never_back() {
    check(
        "touch launcher early late fixture cached served own",
        "process make: read launcher
         process first: read early, launcher make
         process second: read late, floor first
         process server: read served
         fixture F: read fixture
         cache C: read cached
         test early: floor first, read own
         test fixture: declared F
         test hit: cache C
         test late: floor second
         test client: service server",
        &[
            ("", ""),
            ("echo > launcher", "early late"),
            ("echo > early", "early late"),
            ("echo > late", "late"),
            ("echo > fixture", "fixture"),
            ("echo > cached", "hit"),
            ("echo > served", "client"),
            ("echo > own", "early"),
        ],
    );
}

#[test]
fn evidence_spares_a_test_its_floor_unless_selection_is_cautious() {
    check(
        "touch a",
        "test A: read a\n test B: spared A\n test C:",
        &[("echo > a", "A"), ("echo > a; select --cautious", "A B")],
    );
}

#[test]
fn a_new_size_matters_to_whoever_looked_and_to_the_heirs_of_a_module() {
    check(
        "echo 1 | tee a > b",
        "process P: stat a
         fixture F: stat a
         collector C: stat a
         module M: stat b
         process Q: floor M
         test own: stat a
         test collected: declared C
         test fixture: declared F
         test heir: floor P, floor own
         test launched: launcher P
         test module: floor Q",
        &[
            ("echo 22 > a", "collected fixture own"),
            ("select --changed a", "collected fixture own"),
            ("echo 22 > a; select --cautious", "collected fixture heir launched own"),
            (": > a", "collected fixture heir launched own"),
            ("chmod +x a", "collected fixture heir launched own"),
            ("rm a", "collected fixture heir launched own"),
            ("echo 22 > b", "module"),
        ],
    );
}

#[test]
fn only_a_test_that_passed_is_skipped() {
    let graph = "test A:\n test B: failed\n test C: skipped\n test D: unknown\n test E: floor B";
    let always = "B:failed C:skipped D:incomplete";
    check("", graph, &[("", always), ("select --changed a", always)]);
}

#[test]
fn a_gap_selects_every_test_that_reaches_it() {
    let graph = "process P: gap
        origin O: floor P
        test A: gap
        test B: floor P
        test C: origin O out
        test D: spared P
        test E:";
    check(
        "",
        graph,
        &[("", "A:gap B:gap C:gap"), ("select --cautious", "A:gap B:gap C:gap D:gap")],
    );
}

#[test]
fn a_whole_command_that_used_no_file_of_the_project_may_not_have_run() {
    let graph = "test idle: whole-command, stat a, read ../outside
        test named: stat a
        test working: whole-command, read a";
    check("touch a ../outside", graph, &[("", "idle:incomplete")]);
}

#[test]
fn a_recording_speaks_only_for_its_own_context_and_format() {
    let rows = [("select -- check", ""), ("select -- other", "A:context"), ("", "")];
    check("", "run: command check\n test A:", &rows);
    check("", "test A:", &[("select -- check", "A:context")]);
    let old = "run: format-1\n test A: read a\n test B:";
    check("touch a", old, &[("echo > a; select -- check", "A B:outdated")]);
}

#[test]
fn a_selected_test_brings_the_tests_that_it_needs() {
    check(
        "touch a b c made",
        "test first: read a, write made
         test second: read b, read made generated, origin first made
         test third: read c, note after second
         test unrelated:",
        &[
            ("echo > a", "first second"),
            ("echo > b", "first:needed second"),
            ("echo > c", "first:needed second:needed third"),
        ],
    );
}

#[test]
fn a_declared_need_binds_both_ways() {
    check(
        "touch a b",
        "test base: read a
         module M: note needs base
         test member: declared M
         test own: read b, note needs base
         test top: note needs own
         test heir: floor M",
        &[
            ("echo > a", "base member:needed own:needed top:needed"),
            ("echo > b", "base:needed own top:needed"),
        ],
    );
}
