use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// The pieces that differ between two texts.
fn changed(language: Script, then: &str, now: &str) -> String {
    let [then, now] = [then, now].map(|it| language.outline(it.as_bytes()).expect(it));
    let mut names = Vec::from_iter((then.top.digest != now.top.digest).then(|| "top".to_owned()));
    let declared = |it: &Outline, name| it.declarations.get(name).map(|it| it.digest);
    let all = then.declarations.keys().chain(now.declarations.keys());
    let all = all.filter(|name| declared(&then, *name) != declared(&now, *name));
    names.extend(all.map(|name| format!("={name}")));
    names.extend(then.functions.keys().filter(|it| then.function(it) != now.function(it)).cloned());
    names.sort();
    names.dedup();
    names.join(" ")
}

#[test]
fn an_edit_changes_the_piece_that_it_is_in() {
    for (then, now, wanted) in [
        (
            "function f() { return 1 }",
            "/** @param a */ function f() {\n  return (1); // One.\n}",
            "",
        ),
        ("f('a', [1])", "f(\"a\", [1,],);", ""),
        ("function f() { return 1 }", "function f() { return\n1 }", "f"),
        ("function f() { return 1 }", "function f(a) { return 1 }", "=f"),
        ("const f = () => 'a b'", "const f = () => 'ab'", "f"),
        ("const f = () => `a ${b}`", "const f = () => `a${b}`", "f"),
        ("const f = () => /a b/", "const f = () => /ab/", "f"),
        ("const f = () => { for (a;;); }", "const f = () => { for (;a;); }", "f"),
        ("const f = () => [a, , b]", "const f = () => [a, b]", "f"),
        ("const f = () => g(ab, c)", "const f = () => g(a, bc)", "f"),
        ("const f = () => (a?.b).c", "const f = () => a?.b.c", "f"),
        ("const f = a => b => 1", "const f = a => (b, c) => 1", "=f"),
        ("class A { m() { 1 } n() { 2 } }", "class A { m() { 1 } n() { 3 } }", "A.n"),
        ("class A { m() {} }", "class A { m() {} n() {} }", "=A"),
        ("class A extends B {}", "class A extends B { n() {} }", "top"),
        ("export const a = 1", "export const a = 1; export function g() {}", "=g"),
        ("const a = 1; f()", "f(); const a = 1", "=a"),
        ("const a = 1", "const a = b", "=a top"),
        ("import { a } from './x'", "import { a, b } from './x'", "=b"),
        ("import { a } from './x'", "import { a } from './y'", "=a top"),
        ("it('a', () => { 1 })", "it('a', () => { 2 })", "\"a\""),
        ("function f() {}", "function f() { import('./gone') }", "f top"),
        ("function f() {}", "function f() { vi.mock('./x') }", "f top"),
        ("function f() {}", "function f() { using a = b }", "f top"),
        ("f(<a/>)", "/** @jsx h */ f(<a/>)", "top"),
        ("f()", "// @vitest-environment jsdom\nf()", "top"),
        ("f(<a> b</a>)", "f(<a>b</a>)", "top"),
    ] {
        assert_eq!(changed(Script::Js, then, now), wanted, "{then} to {now}");
    }
}

#[test]
fn types_count_only_where_they_become_code() {
    for (then, now, wanted) in [
        ("function f(a) { return a }", "function f<T>(a?: T): T { return a! as T }", ""),
        ("export {}", "export {}; export interface A { b: 1 }; type C = 2", "top"),
        ("export {}", "export {}; export interface A { b: 1 } type C = 2", ""),
        ("export {}", "import type { A } from './a'; export {}", ""),
        ("function f(a) {}", "function f(a: 1): void; function f(a) {}", ""),
        (
            "class A { b = 1; m() {} }",
            "class A implements B { private b?: 1 = 1; public m() {} }",
            "",
        ),
        ("class A { constructor(a) {} }", "class A { constructor(private a) {} }", "=A top"),
        ("enum A { B }", "enum A { C, B }", "top"),
        ("class A { @d b: string }", "class A { @d b: number }", "top"),
        (
            "import { A } from 'a'; function f(): A {}",
            "import { A } from 'a'; function f() { A }",
            "f top",
        ),
    ] {
        assert_eq!(changed(Script::Ts, then, now), wanted, "{then} to {now}");
    }
}

#[test]
fn a_type_checker_sees_all_but_plain_comments() {
    let digests = |text: &str| {
        let outline = Script::Ts.outline(text.as_bytes()).expect(text);
        ["", Description::GLOBALS].map(|name| outline.described(Description::Types, name))
    };
    for (then, now, wanted) in [
        ("export let a = 1\nlet b", "export let a = 1 // One.\n/**\n * B.\n */\nlet b", [false; 2]),
        ("export type A = 1", "export type A = 2", [true, false]),
        ("export let a = 1", "// @ts-expect-error\nexport let a = 1", [true, false]),
        ("import { A } from './a'\n// {@link A}", "import { A } from './a'\n// A", [true, false]),
        ("type A = 1", "type A = 2", [true; 2]),
        ("export {}", "export {}\ndeclare global { var a: 1 }", [true; 2]),
    ] {
        let (old, new) = (digests(then), digests(now));
        assert_eq!([old[0] != new[0], old[1] != new[1]], wanted, "{then} to {now}");
    }
}

#[test]
fn a_source_that_would_not_load_has_no_pieces() {
    for body in ["let a; let a", "await a", "break", "/(/", "a: number = 1", "let a: number"] {
        let text = format!("function f() {{ {body} }}");
        let is_label = body == "a: number = 1";
        assert_eq!(Script::Js.outline(text.as_bytes()).is_some(), is_label, "{body}");
    }
    assert!(Script::Js.outline("(".repeat(50_000).as_bytes()).is_none());
}

#[test]
fn columns_count_as_in_a_source_map() {
    let outline = Script::Js.outline("\r\n'é😀'; function f() {\r\n}".as_bytes()).unwrap();
    let function = &outline.functions["f"];
    assert_eq!((function.lines.clone(), function.columns), (Some(2..=3), (20, 1)));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(19), ..Config::default() })]

    #[test]
    fn any_edit_outside_layout_changes_a_piece(at in 0..84usize, sign in "[a-z0-9+!?.<\\[]") {
        let then = "import{a}from'a';export function f(b,c=1){return b.d?a(`e${c}`):[/g/,{h(){c++}}]}f(2)";
        let now = format!("{}{sign}{}", &then[..at], &then[at..]);
        if Script::Js.outline(now.as_bytes()).is_some() {
            prop_assert_ne!(changed(Script::Js, then, &now), "", "{}", now);
        }
    }
}
