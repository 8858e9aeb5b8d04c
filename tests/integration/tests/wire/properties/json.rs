//! JSON values, and the depth check.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::Value;

use super::checks::json::check_depth;
use super::{Reach, for_all};

pub(super) fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[ab]{0,2}", r#"[\[\]{}"\\/,: \né😀]{0,6}"#, any::<String>()]
}

pub(super) fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-3..3).prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i16>().prop_map(|n| Value::from(f64::from(n) + 0.5)),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(text(), inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn the_depth_check_agrees_with_a_real_parser() {
    let deeper = Reach::default();
    for_all((value(), 0..5_usize), async |(value, limit)| {
        deeper.note(check_depth(&value, limit));
    });
    deeper.assert_both_ways();
}
