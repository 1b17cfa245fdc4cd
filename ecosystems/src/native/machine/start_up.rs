//! Who depends on the code that initialises a source's globals.
//!
//! It runs before every test, and changes with each test that its source gains. If all that it can
//! touch is known, it counts only for the users of that.

use std::collections::BTreeSet;

use super::body::{Body, Way};
use super::image::Image;
use super::names;

/// What an initialiser can touch.
#[derive(Default)]
pub struct Reach {
    /// The functions that the compiler has split it into.
    pub pieces: BTreeSet<usize>,
    /// The variables, and the functions that it hands to a framework.
    pub touched: BTreeSet<usize>,
}

/// `None` if it may affect any test.
pub fn reach(image: &Image, bodies: &[Body], initialiser: usize) -> Option<Reach> {
    let key = |at: usize| image.symbols[at].key.as_str();
    names::is_initialiser(key(initialiser)).then_some(())?;
    let (mut reach, mut seen, mut pending) = (Reach::default(), BTreeSet::new(), vec![initialiser]);
    let (mut registers, mut runs_own_code) = (false, false);
    while let Some(at) = pending.pop() {
        let (symbol, body) = (&image.symbols[at], &bodies[at]);
        if !seen.insert(at) {
            continue;
        }
        registers |= names::registers_tests(key(at))
            || body.imports.iter().any(|it| names::registers_tests(it));
        if names::is_of_a_framework(key(at)) || names::is_of_a_tool(key(at)) {
            is_harmless(key(at)).then_some(())?;
            continue;
        }
        let (is_piece, is_standard) = (names::is_initialiser(key(at)), names::is_standard(key(at)));
        (body.imports.iter().all(|it| is_harmless(it)) && (is_standard || !body.calls_unknown))
            .then_some(())?;
        reach.pieces.extend(is_piece.then_some(at));
        reach.touched.extend((symbol.is_mutable && !is_standard).then_some(at));
        runs_own_code |= !is_piece && !is_standard;
        for &(used, way) in &body.uses {
            match way {
                Way::Beside => {}
                Way::Address if image.symbols[used].is_code => {
                    let is_own = !names::is_plumbing(key(used)) && !key(used).contains("_Test");
                    reach.touched.extend((is_piece && is_own).then_some(used));
                }
                _ => pending.push(used),
            }
        }
    }
    // If it crashed, no test would run. One that registers tests would then fail to list them.
    (registers || !runs_own_code).then_some(reach)
}

fn is_harmless(name: &str) -> bool {
    names::is_pure(name)
        || names::is_of_a_tool(name)
        || names::is_standard(name) && !names::is_far_reaching(name)
        || names::is_of_a_framework(name) && !names::steers_a_framework(name)
}
