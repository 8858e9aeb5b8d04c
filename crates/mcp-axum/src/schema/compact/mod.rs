//! Says the same in fewer tokens. A schema accepts the same values afterwards, and keeps each
//! description. It is only advertised.

mod definitions;
mod merge;

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Node, fold, rewrite};

/// For a schema that is portable already.
pub(crate) fn compact(schema: &mut Value) {
    definitions::inline(schema);
    rewrite(schema, &mut |node| {
        merge::absorb_all(node, "allOf");
        node.retain(|keyword, value| !says_nothing(keyword, value));
        remove_unsigned_format(node);
        trim_description(node);
        remove_repeated_notes(node);
        join_branches(node);
    });
}

fn says_nothing(keyword: &str, value: &Value) -> bool {
    match keyword {
        "minLength" | "minItems" | "minProperties" => *value == 0,
        "required" => *value == json!([]),
        "propertyNames" => *value == json!({"type": "string"}),
        // These name the server's own type, which holds any number that a model writes.
        "format" => matches!(value.as_str(), Some("int64" | "float" | "double")),
        "title" | "description" => value.as_str().is_some_and(|it| it.trim().is_empty()),
        _ => false,
    }
}

/// Beside a `minimum`, the widest unsigned type says no more than `int64` does.
fn remove_unsigned_format(node: &mut Node) {
    let is_unsigned = node.get("minimum").is_some_and(Value::is_u64);
    if is_unsigned
        && node
            .get("format")
            .is_some_and(|it| it == "uint64" || it == "uint")
    {
        node.remove("format");
    }
}

fn trim_description(node: &mut Node) {
    if let Some(Value::String(text)) = node.get_mut("description") {
        *text = text.trim().to_owned();
    }
}

/// Generators repeat a field's name as its title, and its description on its items.
fn remove_repeated_notes(node: &mut Node) {
    let fields = node.get_mut("properties").and_then(Value::as_object_mut);
    for (name, field) in fields.into_iter().flatten() {
        remove_note(field, "title", |title| fold(title) == fold(name));
    }
    let own = node.get("description").cloned().unwrap_or_default();
    if let Some(items) = node.get_mut("items") {
        remove_note(items, "description", |text| own == text);
    }
    let branches = node.get_mut("anyOf").and_then(Value::as_array_mut);
    for branch in branches.into_iter().flatten() {
        remove_note(branch, "description", |text| own == text);
        // The name of a variant's type, such as `ShapeCircle`, where its tag says `circle`.
        let label = label(branch).map(fold).filter(|it| !it.is_empty());
        remove_note(branch, "title", |title| {
            !title.contains(' ') && label.is_some_and(|label| fold(title).contains(&label))
        });
    }
}

fn remove_note(schema: &mut Value, note: &str, is_repeated: impl FnOnce(&str) -> bool) {
    if schema[note].as_str().is_some_and(is_repeated) {
        schema.as_object_mut().map(|node| node.remove(note));
    }
}

/// The fields of a variant that have a list of choices.
fn tags(branch: &Value) -> impl Iterator<Item = (&String, &Vec<Value>)> {
    super::properties(branch).filter_map(|(name, field)| Some((name, field["enum"].as_array()?)))
}

/// What tells a variant apart: the one value of a field, or its one required field.
fn label(branch: &Value) -> Option<&str> {
    let lists = tags(branch).map(|(_, choices)| choices);
    let mut lists = lists.chain(branch["required"].as_array());
    lists.find(|list| list.len() == 1)?[0].as_str()
}

/// Variants that differ only in the value of their tag become one.
fn join_branches(node: &mut Node) {
    let Some(Value::Array(branches)) = node.get_mut("anyOf") else {
        return;
    };
    // By the tag's name and the rest of the variant, its place in `joined`.
    let (mut places, mut joined) = (HashMap::new(), Vec::<Value>::new());
    for branch in branches.drain(..) {
        let Some((tag, choices)) = tags(&branch).min_by_key(|(_, choices)| choices.len()) else {
            joined.push(branch);
            continue;
        };
        let mut rest = branch.clone();
        rest["properties"][tag]["enum"].take();
        let place = *places.entry(rest.to_string()).or_insert(joined.len());
        match joined
            .get_mut(place)
            .map(|it| &mut it["properties"][tag]["enum"])
        {
            Some(Value::Array(known)) => merge::add_missing(known, choices),
            _ => joined.push(branch),
        }
    }
    *branches = joined;
    if branches.len() == 1 {
        merge::absorb_all(node, "anyOf");
    }
}
