//! JSON Schemas: derived from types in the shape that real clients accept, and enforced.

mod coerce;
mod cost_limit;
mod derive;
mod fault;
mod form;
mod outline;
mod parse;
mod portable;
mod reading;
mod spelling;
mod validate;
mod withheld;

pub(crate) use coerce::coerce_text;
pub(crate) use cost_limit::{check_cost, checked_size, memory_of, passed_size};
pub(crate) use derive::{
    Derived, derive, output, portable_input, repoint_root, require_object, without_optional_nulls,
};
pub(crate) use form::form;
use mcp_axum_protocol::portability::{Nesting, nesting};
pub(crate) use parse::{StrictValue, parse_object};
pub(crate) use reading::{ArgumentReader, ReadOptions, SchemaSource, Spelling, Trial, trial};
use serde_json::{Map, Value};
pub(crate) use spelling::fold;
pub(crate) use validate::{Validator, deserialize};
pub(crate) use withheld::{WITHHELD, allow_withheld, is_secret};

type Node = Map<String, Value>;

/// Calls `change` on every object schema inside `schema`, children first. A `true` where older
/// revisions need an object becomes `{}`.
pub(crate) fn rewrite(schema: &mut Value, change: &mut impl FnMut(&mut Node)) {
    if *schema == Value::Bool(true) {
        *schema = Value::Object(Node::new());
    }
    let Value::Object(node) = schema else { return };
    for (keyword, value) in node.iter_mut() {
        match (nesting(keyword), value) {
            (Some(Nesting::ByName), Value::Object(children)) => {
                children
                    .values_mut()
                    .for_each(|child| rewrite(child, change));
            }
            (Some(Nesting::Direct), Value::Array(children)) => {
                children.iter_mut().for_each(|child| rewrite(child, change));
            }
            (Some(Nesting::Direct), child) if child.is_object() || keyword == "items" => {
                rewrite(child, change);
            }
            _ => {}
        }
    }
    change(node);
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

fn distinct(values: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}
