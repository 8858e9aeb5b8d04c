//! The repair of arguments, for generated schemas and values.

use proptest::collection::vec;
use proptest::prelude::*;

use super::checks::repair::{Dice, Mirror};
use super::for_all;

#[test]
fn a_sloppy_value_with_one_meaning_arrives_as_the_clean_one() {
    for_all(vec(any::<u8>(), 0..200), async |bytes| {
        let case = Dice(&bytes).object(3, false);
        let reached = Mirror::new(&case.schema).check(&case.sloppy).await;
        assert_eq!(reached, Some(case.clean), "{} {}", case.schema, case.sloppy);
    });
}

#[test]
fn repair_keeps_valid_values_is_idempotent_and_lets_nothing_past_the_schema() {
    for_all(vec(any::<u8>(), 0..400), async |bytes| {
        let mut dice = Dice(&bytes);
        let (case, stranger) = (dice.object(3, true), dice.object(1, true));
        let mirror = Mirror::new(&case.schema);
        for sent in [case.clean, case.sloppy, stranger.clean, stranger.sloppy] {
            mirror.check(&sent).await;
        }
    });
}
