//! Estimates the memory that JSON text would take as a `serde_json::Value`, without parsing it.

use crate::depth::end_of_string;

/// The sizes of serde_json's parts, with the allocator's rounding.
const VALUE: usize = 32;
const STRING: usize = 32;
/// A list starts with room for four values.
const LIST: usize = 4 * VALUE + 16;
/// An object is a tree of nodes that hold 11 members. Past one node, they are about half full.
const NODE: usize = 640;
const MEMBERS_IN_A_NODE: u8 = 11;
const FURTHER_MEMBER: usize = 128;
/// The most for one byte of text, which `{"":` in `{"":…}` comes near.
const MOST_FOR_A_BYTE: usize = NODE / 4;

/// Whether `json` would take more than `limit` bytes as a `Value`. It does not check that the
/// text is JSON.
pub fn outweighs(json: &[u8], limit: usize) -> bool {
    json.len() > limit / MOST_FOR_A_BYTE && weigh(json, limit).is_none()
}

/// What `json` would take as a `Value`, unless that is more than `limit`.
pub fn weigh(json: &[u8], limit: usize) -> Option<usize> {
    // For each open list `None`, and for each open object its members so far.
    let (mut open, mut weight, mut at) = (Vec::<Option<u8>>::new(), 0, 0);
    while let Some(byte) = json.get(at).filter(|_| weight <= limit) {
        at += 1;
        weight += match (byte, open.last_mut()) {
            (b'[' | b'{', _) => {
                open.push((*byte == b'{').then_some(0));
                if *byte == b'[' { LIST } else { VALUE }
            }
            (b']' | b'}', _) => {
                open.pop();
                0
            }
            (b',', Some(None)) => VALUE,
            (b':', Some(Some(members))) => {
                *members = members.saturating_add(1);
                match *members {
                    1 => NODE,
                    2..=MEMBERS_IN_A_NODE => 0,
                    _ => FURTHER_MEMBER,
                }
            }
            (b'"', _) => {
                let start = at;
                at = end_of_string(json, start);
                STRING.max(at - start + STRING / 2)
            }
            _ => 0,
        };
    }
    (weight <= limit).then_some(weight)
}
