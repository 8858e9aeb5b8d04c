//! For tests that hold a quick reader to serde: small random edits of valid text.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

/// Puts one or two of `pieces` into one of `texts`, `cases` times, and counts those that `takes` took.
pub(super) fn count_taken<P: AsRef<[u8]> + Clone + std::fmt::Debug>(
    cases: u32,
    texts: &'static [&'static str],
    pieces: &'static [P],
    takes: impl Fn(&[u8]) -> bool,
) -> usize {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let edits = prop::collection::vec((any::<Index>(), 0..3_usize, select(pieces)), 1..3);
    let taken = Cell::new(0);
    let ran = TestRunner::new(config).run(&(select(texts), edits), |(text, edits)| {
        let mut text = text.as_bytes().to_vec();
        for (place, length, piece) in edits {
            let at = place.index(text.len() + 1);
            text.splice(
                at..text.len().min(at + length),
                piece.as_ref().iter().copied(),
            );
        }
        taken.set(taken.get() + usize::from(takes(&text)));
        Ok(())
    });
    ran.unwrap();
    taken.get()
}
