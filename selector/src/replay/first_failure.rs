//! How soon an order comes to a failure, beside a random order of the same tests.

/// `tests` has each test's seconds, and whether it fails. Gives the time until the first failure has
/// ended, over the mean of that for all orders. `None` where no order could be better than another.
pub fn over_random(tests: &[(f64, bool)]) -> Option<f64> {
    let first = tests.iter().position(|(_, fails)| *fails)?;
    let sum = |fails| tests.iter().filter(|it| it.1 == fails).map(|it| it.0).sum::<f64>();
    let failing = tests.iter().filter(|it| it.1).count();
    // A passing test comes before all k failing ones in one order of k + 1.
    let random = sum(false) / (failing + 1) as f64 + sum(true) / failing as f64;
    let time = tests[..=first].iter().map(|it| it.0).sum::<f64>();
    (failing < tests.len() && random > 0.0).then(|| time / random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_over_all_orders_is_one() {
        let tests = [(1.0, false), (2.0, true), (4.0, true)];
        let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let ratios = orders.map(|order| over_random(&order.map(|at| tests[at])).unwrap());
        assert!((ratios.iter().sum::<f64>() - 6.0).abs() < 1e-9, "{ratios:?}");
        assert_eq!([over_random(&tests[..1]), over_random(&tests[1..])], [None, None]);
    }
}
