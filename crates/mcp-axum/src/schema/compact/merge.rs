//! Writes two schemas that hold for one value as one, where that changes nothing.

use serde_json::Value;

use crate::schema::{ANNOTATIONS, Node, describe};

/// Keywords that mean something only with their neighbours.
const LINKED: [&[&str]; 4] = [
    &["properties", "patternProperties", "additionalProperties"],
    &["prefixItems", "items"],
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
];

/// Moves the schemas that `keyword` lists into `node`, as far as they fit.
pub(super) fn absorb_all(node: &mut Node, keyword: &str) {
    let Some(Value::Array(mut parts)) = node.remove(keyword) else {
        return;
    };
    if keyword == "allOf" {
        let plain = parts
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .filter(|it| !looks_around(it));
        let inner: Vec<_> = plain.filter_map(|part| part.remove("allOf")).collect();
        parts.extend(inner.iter().filter_map(Value::as_array).flatten().cloned());
    }
    let (mut left, is_alone) = (Vec::new(), parts.len() == 1);
    let is_loose =
        |part: &Node| !part.contains_key(keyword) && (is_alone || !part.contains_key("$ref"));
    for part in parts {
        match part {
            Value::Object(part) if is_loose(&part) && fit(node, &part) => absorb(node, part),
            other => left.push(other),
        }
    }
    if !left.is_empty() {
        node.insert(keyword.to_owned(), left.into());
    }
}

/// Whether `absorb` keeps the meaning of both.
pub(super) fn fit(node: &Node, part: &Node) -> bool {
    let is_tangled = |group: &&[&str]| {
        let has = |it: &Node| group.iter().any(|keyword| it.contains_key(*keyword));
        let only_names = |it: &Node| {
            group
                .iter()
                .all(|keyword| *keyword == "properties" || !it.contains_key(*keyword))
        };
        has(node) && has(part) && !(only_names(node) && only_names(part))
    };
    // Some clients drop what stands beside a `$ref`.
    let hides = |one: &Node, other: &Node| {
        one.contains_key("$ref")
            && other
                .keys()
                .any(|keyword| !ANNOTATIONS.contains(&keyword.as_str()))
    };

    !(LINKED.iter().any(is_tangled)
        || hides(node, part)
        || hides(part, node)
        || looks_around(node)
        || looks_around(part))
        && part.iter().all(
            |(keyword, new)| match (keyword.as_str(), node.get(keyword), new) {
                (_, None, _) | ("description" | "title" | "required" | "examples", ..) => true,
                ("properties", Some(Value::Object(old)), Value::Object(new)) => {
                    new.iter().all(|(name, new)| match (old.get(name), new) {
                        (Some(Value::Object(old)), Value::Object(new)) => {
                            old == new || fit(old, new)
                        }
                        (old, new) => old.is_none_or(|old| old == new),
                    })
                }
                (_, Some(old), new) => old == new,
            },
        )
}

/// Whether a keyword of it depends on what its parts have checked.
fn looks_around(node: &Node) -> bool {
    node.keys().any(|it| it.starts_with("unevaluated"))
}

pub(super) fn absorb(node: &mut Node, part: Node) {
    for (keyword, new) in part {
        match (keyword.as_str(), node.get_mut(&keyword), new) {
            (_, None, new) => drop(node.insert(keyword, new)),
            ("description", _, Value::String(text)) => describe(node, text.trim()),
            // The name of a type, such as `BaseEvent`, is no title for what extends it.
            ("title", Some(old), Value::String(new)) if *old != new && new.contains(' ') => {
                describe(node, &new)
            }
            ("required" | "examples", Some(Value::Array(old)), Value::Array(new)) => {
                add_missing(old, &new);
            }
            ("properties", Some(Value::Object(old)), Value::Object(new)) => {
                for (name, field) in new {
                    match (old.get_mut(&name), field) {
                        (Some(Value::Object(old)), Value::Object(new)) => absorb(old, new),
                        (_, field) => drop(old.insert(name, field)),
                    }
                }
            }
            _ => {}
        }
    }
}

pub(super) fn add_missing(list: &mut Vec<Value>, new: &[Value]) {
    for item in new {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
