//! From a schema to those of its parts, to read or to change.

use std::collections::HashMap;
use std::ptr;

use serde_json::{Map, Value, json};

use crate::schema::{ANNOTATIONS, properties, target};

/// From a value, to the part of it that another schema describes.
pub(super) enum Step {
    Same,
    Member(String),
    /// Every member but these.
    OtherMembers(Vec<String>),
    Item(usize),
    Items,
}

/// `value`, and each that its `$ref`s lead to. Bundlers put these in place of lists and maps too.
fn followed<'a>(value: &'a Value, document: &'a Value) -> impl Iterator<Item = &'a Value> {
    std::iter::successors(Some(value), |it| target(&it["$ref"], document)).take(64)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn values(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|it| it.values())
}

/// A `$ref` is a pointer into `document`.
pub(super) fn children<'a>(schema: &'a Value, document: &'a Value) -> Vec<(Step, &'a Value)> {
    let mut children = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let same = |child| (Step::Same, child);
        let others = |child| {
            let named = properties(schema).map(|(name, _)| name.clone());
            (Step::OtherMembers(named.collect()), child)
        };
        match keyword.as_str() {
            "$ref" => children.extend(target(value, document).map(same)),
            "allOf" | "anyOf" | "oneOf" => {
                children.extend(followed(value, document).flat_map(list).map(same))
            }
            "then" | "else" => children.push(same(value)),
            "dependentSchemas" => children.extend(values(value).map(same)),
            "discriminator" => children.extend(subtypes(schema, document).map(same)),
            "properties" => {
                let maps = followed(value, document).filter_map(Value::as_object);
                children.extend(
                    maps.flatten()
                        .map(|(name, child)| (Step::Member(name.clone()), child)),
                );
                // It may name the schema that has the fields.
                children.extend(followed(value, document).skip(1).map(same));
            }
            "patternProperties" => children.extend(values(value).map(others)),
            "additionalProperties" | "unevaluatedProperties" if value.is_object() => {
                children.push(others(value))
            }
            "items" | "prefixItems" if value.is_array() => {
                children.extend(
                    list(value)
                        .enumerate()
                        .map(|(at, child)| (Step::Item(at), child)),
                );
            }
            "items" | "unevaluatedItems" | "contains" => children.push((Step::Items, value)),
            _ => {}
        }
    }
    children
}

/// The schemas that OpenAPI's `discriminator` lets stand for `parent`, however far below it.
fn subtypes<'a>(parent: &'a Value, document: &'a Value) -> impl Iterator<Item = &'a Value> {
    let (all, discriminator) = (&document["components"]["schemas"], &parent["discriminator"]);
    let mut by_parent = HashMap::<_, Vec<_>>::new();
    for child in values(all) {
        let parts = list(&child["allOf"]).chain([child]);
        for extended in parts.filter_map(|part| target(&part["$ref"], document)) {
            by_parent
                .entry(ptr::from_ref(extended))
                .or_default()
                .push(child);
        }
    }
    // A mapping names a schema by a pointer or by its name.
    let names = values(&discriminator["mapping"]).chain([&discriminator["defaultMapping"]]);
    let mapped = names.filter_map(|it| target(it, document).or_else(|| all.get(it.as_str()?)));
    let (mut family, mut next) = (vec![parent], 0);
    family.extend(mapped);
    while let Some(&member) = family.get(next) {
        family.extend(
            by_parent
                .remove(&ptr::from_ref(member))
                .into_iter()
                .flatten(),
        );
        next += 1;
    }
    family.into_iter().skip(1)
}

/// Calls `change` on each schema of one value, or of its items if it is a list. That says whether
/// it changed anything, and so does this. A definition is changed in a copy, which takes the place
/// of its `$ref`, so that its other uses stay as they are.
pub(super) fn change_each(
    schema: &mut Value,
    document: &Value,
    change: &mut dyn FnMut(&mut Map<String, Value>) -> bool,
) -> bool {
    change_within(schema, document, &mut Vec::new(), change)
}

/// `entered` are the references above, which may form a circle.
fn change_within(
    schema: &mut Value,
    document: &Value,
    entered: &mut Vec<Value>,
    change: &mut dyn FnMut(&mut Map<String, Value>) -> bool,
) -> bool {
    let Value::Object(node) = schema else {
        return false;
    };
    let mut is_changed = change(node);
    for keyword in [
        "allOf",
        "anyOf",
        "oneOf",
        "then",
        "else",
        "items",
        "prefixItems",
    ] {
        let inner = match node.get_mut(keyword) {
            Some(Value::Array(several)) => several,
            one => one.map(std::slice::from_mut).unwrap_or_default(),
        };
        for schema in inner {
            is_changed |= change_within(schema, document, entered, change);
        }
    }
    let reference = node.get("$ref").filter(|it| !entered.contains(it));
    let Some((reference, mut copy)) =
        reference.and_then(|it| Some((it.clone(), target(it, document)?.clone())))
    else {
        return is_changed;
    };
    entered.push(reference);
    if change_within(&mut copy, document, entered, change) {
        inline(node, copy);
        is_changed = true;
    }
    entered.pop();
    is_changed
}

/// Replaces the `$ref` of `node` with `definition`, and keeps the keywords beside it.
pub(super) fn inline(node: &mut Map<String, Value>, definition: Value) {
    node.remove("$ref");
    match definition {
        Value::Object(keywords)
            if keywords
                .keys()
                .all(|it| ANNOTATIONS.contains(&it.as_str()) || !node.contains_key(it)) =>
        {
            keywords
                .into_iter()
                .for_each(|(keyword, value)| _ = node.entry(keyword).or_insert(value));
        }
        other => {
            let all = node.entry("allOf").or_insert(json!([]));
            *all = list(all).cloned().chain([other]).collect();
        }
    }
}
