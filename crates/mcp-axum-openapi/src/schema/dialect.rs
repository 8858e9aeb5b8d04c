//! Where OpenAPI, and the documents that people write, differ from JSON Schema 2020-12.

use std::collections::HashSet;

use serde_json::{Number, Value, json};

use super::{Schema, describe};
use crate::node::{Node, as_flag};

/// Keywords that say something of a value, and refuse none.
pub(super) const ANNOTATIONS: [&str; 5] =
    ["title", "description", "default", "deprecated", "examples"];

const BOUNDS: [&str; 5] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
];
const COUNTS: [&str; 8] = [
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "minContains",
    "maxContains",
];

const LISTS: [&str; 2] = ["enum", "required"];

/// Copies a keyword that holds no schema, and says whether it did.
pub(super) fn copy(keyword: &str, value: &Value, schema: &mut Schema) -> bool {
    let is_numeric = BOUNDS.contains(&keyword) || COUNTS.contains(&keyword);
    let unquoted = match value {
        Value::String(text) if is_numeric => match number(text) {
            None if as_flag(value).is_none() && !is_infinite(text) => {
                // Such as a date. `modernize` tells it in the description.
                schema.insert(keyword.to_owned(), value.clone());
                return true;
            }
            found => found,
        },
        Value::String(text)
            if LISTS.contains(&keyword) && as_flag(value).is_none() && !text.is_empty() =>
        {
            // A list without its brackets, which is told in the same way.
            schema.insert(keyword.to_owned(), value.clone());
            return true;
        }
        Value::String(_) if matches!(keyword, "uniqueItems" | "deprecated") => {
            as_flag(value).map(Value::from)
        }
        _ => None,
    };
    let value = unquoted.as_ref().unwrap_or(value);
    let is_copied = is_kept(keyword, value);
    if is_copied {
        schema.insert(keyword.to_owned(), value.clone());
    }
    is_copied
}

/// A number that was written as text.
pub(super) fn number(text: &str) -> Option<Value> {
    let text = text.trim();
    let whole = text.parse().ok().and_then(Number::from_i128);
    whole
        .or_else(|| Number::from_f64(text.parse().ok()?))
        .map(Value::Number)
}

fn is_infinite(text: &str) -> bool {
    let word = text
        .trim_start_matches(['+', '-', '.'])
        .to_ascii_lowercase();
    matches!(&*word, "" | "inf" | "infinity" | "nan")
}

/// Whether a keyword is copied. One that is unknown, or whose value is of
/// the wrong kind (such as `required: true`), tells a model nothing and makes clients refuse.
fn is_kept(keyword: &str, value: &Value) -> bool {
    match keyword {
        "const" | "default" => true,
        "type" => value.is_string() || value.is_array(),
        "title" | "description" | "format" | "pattern" => value.is_string(),
        "contentEncoding" | "contentMediaType" => value.is_string(),
        "enum" | "examples" | "required" => value.as_array().is_some_and(|list| !list.is_empty()),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        _ if BOUNDS.contains(&keyword) => value.is_number(),
        _ if COUNTS.contains(&keyword) => is_count(value),
        "uniqueItems" | "deprecated" => *value == true,
        "dependentRequired" => value.is_object(),
        _ => false,
    }
}

fn is_count(value: &Value) -> bool {
    value.as_f64().is_some_and(|count| count >= 0.0)
}

/// Gives the keywords that were copied from `source` their forms in JSON Schema 2020-12.
pub(super) fn modernize(schema: &mut Schema, source: &Node<'_>) {
    for keyword in BOUNDS.iter().chain(&COUNTS).chain(&LISTS) {
        if let Some(Value::String(text)) = schema.get(*keyword).cloned() {
            schema.remove(*keyword);
            describe(schema, &format!("Its `{keyword}` is {text}."));
        }
    }
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if source.is(flag)
            && let Some(limit) = schema.remove(bound)
        {
            schema.insert(flag.to_owned(), limit);
        }
    }
    if let Some(Value::Array(names)) = schema.get_mut("required") {
        let mut seen = HashSet::new();
        names.retain(|name| name.as_str().is_some_and(|it| seen.insert(it.to_owned())));
    }
    if source.value["type"] == "file" {
        schema.insert("type".to_owned(), "string".into());
        schema.insert("format".to_owned(), "binary".into());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        // YAML reads the `null` of `[string, null]` as no value.
        for name in types.iter_mut().filter(|name| name.is_null()) {
            *name = "null".into();
        }
    }
    loosen_one_of(schema);
}

/// The branches of a real `oneOf` often overlap, since a discriminator or their order tells them
/// apart. Enforcing "exactly one" would refuse what the route accepts.
fn loosen_one_of(schema: &mut Schema) {
    let Some(branches) = schema.remove("oneOf") else {
        return;
    };
    if schema.contains_key("anyOf") {
        also(schema, json!({"anyOf": branches}));
    } else {
        schema.insert("anyOf".to_owned(), branches);
    }
}

/// Adds a member to the schema's `allOf`.
pub(super) fn also(schema: &mut Schema, member: Value) {
    if let Value::Array(members) = schema.entry("allOf").or_insert_with(|| json!([])) {
        members.push(member);
    }
}

/// Adds the `null` of 3.0's `nullable`.
pub(super) fn with_null(mut schema: Schema, source: &Node<'_>) -> Schema {
    if !source.is("nullable") {
        return schema;
    }
    let nothing = json!({"type": "null"});
    if ["$ref", "allOf", "not", "const"]
        .iter()
        .any(|keyword| schema.contains_key(*keyword))
    {
        let notes = ANNOTATIONS
            .iter()
            .filter_map(|note| schema.remove_entry(*note));
        let mut outer: Schema = notes.collect();
        outer.insert("anyOf".to_owned(), json!([schema, nothing]));
        return outer;
    }
    if let Some(name @ Value::String(_)) = schema.get_mut("type") {
        *name = json!([name]);
    }
    for (keyword, addition) in [
        ("type", "null".into()),
        ("enum", Value::Null),
        ("anyOf", nothing),
    ] {
        if let Some(Value::Array(list)) = schema.get_mut(keyword)
            && !list.contains(&addition)
        {
            list.push(addition);
        }
    }
    schema
}

/// Takes away the choice of `null`, unless it is the only one.
pub(crate) fn remove_null(schema: &mut Schema) {
    let is_null = |it: &Value| it.is_null() || it["type"] == "null";
    for keyword in ["anyOf", "enum"] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword)
            && !choices.iter().all(is_null)
        {
            choices.retain(|it| !is_null(it));
        }
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let [only] = types.iter().filter(|it| *it != "null").collect::<Vec<_>>()[..]
    {
        schema.insert("type".to_owned(), only.clone());
    }
}
