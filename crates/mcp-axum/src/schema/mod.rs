//! JSON Schemas: derived from types in the shape that real clients accept, and enforced.

mod coerce;
mod compact;
mod cost_limit;
mod derive;
mod fault;
mod form;
mod outline;
mod parse;
mod partial;
mod patterns;
mod portable;
mod reading;
mod reference;
mod spelling;
mod validate;
mod withheld;

pub(crate) use coerce::coerce_text;
pub(crate) use compact::compact;
pub(crate) use cost_limit::{check_cost, checked_size, memory_of, passed_size};
pub(crate) use derive::{
    Derived, derive, output, portable_input, require_object, without_optional_nulls,
};
pub(crate) use fault::Faults;
pub(crate) use form::form;
use mcp_axum_protocol::portability::{Nesting, nesting};
pub(crate) use parse::{StrictValue, parse_object};
pub(crate) use partial::allow_fewer_fields;
pub(crate) use patterns::describe_refused_patterns;
pub(crate) use reading::{ArgumentReader, ReadOptions, SchemaSource, Spelling, Trial, trial};
pub(crate) use reference::{
    define_recursive_root, drop_unused_definitions, take_definitions, target, target_in,
};
use serde_json::{Map, Value};
pub(crate) use spelling::{fold, is_same_name};
pub(crate) use validate::{Validator, deserialize};
pub(crate) use withheld::{WITHHELD, allow_withheld, is_secret};

type Node = Map<String, Value>;

/// The keywords that say something of a value, and refuse none.
pub(crate) const ANNOTATIONS: [&str; 5] =
    ["title", "description", "default", "examples", "deprecated"];

/// Calls `change` on every object schema inside `schema`, children first. A `true` where older
/// revisions need an object becomes `{}`.
pub(crate) fn rewrite(schema: &mut Value, change: &mut impl FnMut(&mut Node)) {
    if *schema == Value::Bool(true) {
        *schema = Value::Object(Node::new());
    }
    let Value::Object(node) = schema else { return };
    for (keyword, value) in node.iter_mut() {
        for child in subschemas(keyword, value) {
            rewrite(child, change);
        }
    }
    change(node);
}

/// The schemas in the `value` of a keyword. A `true` or `false` that is all of it counts only as
/// `items`.
fn subschemas<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    match (nesting(keyword), value) {
        (Some(Nesting::ByName), Value::Object(children)) => children.values_mut().collect(),
        (Some(Nesting::Direct), Value::Array(children)) => children.iter_mut().collect(),
        (Some(Nesting::Direct), child) if child.is_object() || keyword == "items" => vec![child],
        _ => Vec::new(),
    }
}

/// Adds a line to a schema's description, unless that says it already.
fn describe(node: &mut Node, line: &str) {
    let text = match node.get("description").and_then(Value::as_str) {
        Some(own) if own.contains(line) => return,
        Some(own) if !line.contains(own) => format!("{own}\n{line}"),
        _ => line.to_owned(),
    };
    node.insert("description".to_owned(), text.into());
}

/// The names and schemas of an object schema's properties.
pub(crate) fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(crate) fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"]
        .as_array()
        .is_some_and(|names| names.iter().any(|required| required == name))
}

/// The items of a list, or else the value alone.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn distinct(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}
