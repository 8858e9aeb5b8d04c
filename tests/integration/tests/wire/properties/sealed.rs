//! Sealed values open only as they were issued, and arguments count by their meaning.

use mcp_axum::McpRouter;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::checks::arguments::Tools;
use super::checks::json::respelled;
use super::checks::sealed::check_handle;
use super::json::{text, value};
use super::{Reach, for_all};
use crate::support::builder;

/// One character replaced, put in or taken out.
fn edit() -> impl Strategy<Value = (Index, bool, String)> {
    (any::<Index>(), any::<bool>(), "[A-Za-z0-9_.+/=é-]?")
}

fn edited(original: &str, (at, remove, insert): &(Index, bool, String)) -> String {
    let mut text = original.to_owned();
    // The last characters of Base64 have spare bits, so they get more than their share.
    let at = at.index(text.len() * 2).min(text.len() - 1);
    text.replace_range(at..at + usize::from(*remove), insert);
    text
}

#[test]
fn a_handle_opens_unchanged_and_for_its_owner_only() {
    let mcp = builder().build(McpRouter::new()).unwrap();
    let owner = || proptest::array::uniform3("[a:]{1,2}");
    // The owner itself, a stranger, and one whose parts run together to the same text.
    let owners = (owner(), owner(), 0..3).prop_map(|(owner, stranger, kind)| {
        let [issuer, subject, tenant] = owner.clone();
        let other = match kind {
            0 => owner.clone(),
            1 => stranger,
            _ => [issuer + &subject[..1], subject[1..].to_owned(), tenant],
        };
        (owner, other)
    });
    let same = Reach::default();
    for_all(
        (value(), owners, edit(), text()),
        async |(value, (owner, other), edit, junk)| {
            let forge = |handle: &str| [edited(handle, &edit), junk.clone()];
            check_handle(&mcp, value, &owner, &other, forge);
            same.note(owner == other);
        },
    );
    same.assert_both_ways();
}

/// A value, and one that differs from it in a way that a careless encoding would miss.
fn neighbours() -> impl Strategy<Value = (Value, Value)> {
    (value(), value(), 0..5_usize).prop_map(|(a, b, kind)| match kind {
        0 => (json!(a.to_string()), a),
        1 => (json!([a]), a),
        2 => (json!([[a], b]), json!([[a, b]])),
        3 => (
            json!({"a": {"b": a}, "c": 1}),
            json!({"a": {"b": a, "c": 1}}),
        ),
        _ => (json!([a, b, 1]), json!([a, b, 1.5])),
    })
}

#[test]
fn arguments_count_by_their_meaning_however_they_are_written() {
    let tools = Tools::new();
    for_all(neighbours(), async |(argument, other)| {
        let text = argument.to_string();
        assert!(tools.check(&text, &respelled(&argument)).await);
        assert!(!tools.check(&text, &other.to_string()).await);
    });
}

#[test]
fn request_state_opens_only_unchanged() {
    let tools = Tools::new();
    for_all(edit(), async |edit| {
        tools.check_state(|state| edited(state, &edit)).await;
    });
}
