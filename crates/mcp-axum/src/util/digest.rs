//! Fingerprints and random values.

use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::hex;

pub(crate) type Digest = [u8; 32];

/// The SHA-256 of a list of parts. Each has its length in front, so no two lists hash alike.
pub fn of(parts: &[&[u8]]) -> Digest {
    let mut hash = Sha256::new();
    for part in parts {
        add(&mut hash, part);
    }
    hash.finalize().into()
}

/// The first half of [`of`], as 32 hex digits. Stored keys hold these.
pub(crate) fn short(parts: &[&[u8]]) -> String {
    hex::encode(&of(parts)[..16])
}

/// Hashes JSON by its meaning: the order of members, spacing and escapes do not count.
///
/// Stored records hold these digests, so the encoding can never change.
pub(crate) fn of_json(value: &Value) -> Digest {
    let mut hash = Sha256::new();
    add_json(&mut hash, value, |_| true);
    hash.finalize().into()
}

/// Hashes JSON by its meaning. The order of members, spacing, escapes and null members do not count.
pub fn of_json_without_nulls(value: &Value) -> Digest {
    let mut hash = Sha256::new();
    add_json(&mut hash, value, |member| !member.is_null());
    hash.finalize().into()
}

fn add(hash: &mut Sha256, part: &[u8]) {
    hash.update((part.len() as u64).to_be_bytes());
    hash.update(part);
}

fn add_json(hash: &mut Sha256, value: &Value, counts: fn(&Value) -> bool) {
    match value {
        Value::Null => hash.update(b"n"),
        Value::Bool(flag) => hash.update(if *flag { b"t" } else { b"f" }),
        Value::Number(number) => match (number.as_i128(), number.as_f64()) {
            (None, Some(float)) => hash.update([&b"d"[..], &float.to_be_bytes()].concat()),
            _ => {
                hash.update(b"i");
                add(hash, number.to_string().as_bytes());
            }
        },
        Value::String(text) => {
            hash.update(b"s");
            add(hash, text.as_bytes());
        }
        Value::Array(items) => {
            hash.update(b"[");
            items.iter().for_each(|item| add_json(hash, item, counts));
            hash.update(b"]");
        }
        Value::Object(members) => {
            // Another crate in the build may have made serde_json keep insertion order.
            let mut members: Vec<_> = members
                .iter()
                .filter(|(_, member)| counts(member))
                .collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            hash.update(b"{");
            for (key, value) in members {
                hash.update(b"k");
                add(hash, key.as_bytes());
                add_json(hash, value, counts);
            }
            hash.update(b"}");
        }
    }
}

/// Bytes from the operating system.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has no source of randomness");
    bytes
}

/// `value` without its null members. Clients differ in whether they send an unset argument.
pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(members) => members
            .iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(key, member)| (key.clone(), without_nulls(member)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}
