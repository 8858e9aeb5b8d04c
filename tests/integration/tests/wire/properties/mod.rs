//! Properties of the parsers, on generated input. The seed is fixed, so every run tries the same
//! cases. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose others.

mod by_hand;
mod checks;
mod dispatch;
mod json;
mod repair;
mod sealed;
mod sites;
mod templates;

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

/// Runs an async test on each generated value, and shrinks the first that makes it panic.
fn for_all<S: Strategy>(values: S, test: impl AsyncFn(S::Value)) {
    let runtime = checks::runtime();
    let mut config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(20260728);
    }
    let outcome = TestRunner::new(config).run(&values, |value| {
        runtime.block_on(test(value));
        Ok(())
    });
    outcome.unwrap();
}

/// Counts the inputs that reached what a property is about, so that it cannot pass on none.
#[derive(Default)]
struct Reach(Cell<(u32, u32)>);

impl Reach {
    fn note(&self, reached: bool) {
        let (hits, all) = self.0.get();
        self.0.set((hits + u32::from(reached), all + 1));
    }

    /// At least one input in ten reached it, and one in ten did not.
    #[track_caller]
    fn assert_both_ways(&self) {
        let (hits, all) = self.0.get();
        assert!(
            all > 0 && hits.min(all - hits) * 10 >= all,
            "{hits} of {all}"
        );
    }
}
