//! From OpenAPI's schemas to self-contained ones of JSON Schema 2020-12.
//!
//! Each schema that a `$ref` names is converted once, and stays a reference. Only the root of a
//! body or a parameter is written out, so that its fields can be arguments.

mod budget;
mod convert;
mod definitions;
mod dialect;
mod hidden;
mod merge;

use serde_json::{Map, Value};

pub(crate) use self::budget::Budget;
use self::definitions::Definitions;
use crate::error::Fault;
use crate::node::Node;

pub(crate) type Schema = Map<String, Value>;

/// How deep schemas may nest, and how long a chain of `allOf`, `anyOf` and `$ref` may be.
const DEPTH: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Request,
    Response,
}

/// Converts the schemas of one document.
pub(crate) struct Schemas<'d> {
    /// In 3.0, constraints beside a `$ref` do not count.
    is_3_0: bool,
    /// The flag of a property that does not travel in this direction.
    hiding: &'static str,
    definitions: Definitions<'d>,
    pub(crate) budget: Budget,
}

impl<'d> Schemas<'d> {
    pub(crate) fn new(root: &Node<'d>, direction: Direction, budget: Budget) -> Self {
        let version = root.value["openapi"].to_string();
        Self {
            is_3_0: version.trim_matches('"').starts_with("3.0"),
            hiding: match direction {
                Direction::Request => "readOnly",
                Direction::Response => "writeOnly",
            },
            definitions: Definitions::default(),
            budget,
        }
    }

    /// The schema at `node`, with the `$ref` and `allOf` of its root merged into one object.
    pub(crate) fn whole(&mut self, node: &Node<'d>) -> Result<Schema, Fault> {
        let schema = self.checked(node)?;
        self.flatten(schema, node)
    }

    /// The same, less a `null` that stands for "no body".
    pub(crate) fn present(&mut self, node: &Node<'d>) -> Result<Schema, Fault> {
        let schema = self.checked(node)?;
        let mut schema = self.without_null(schema, node)?;
        hidden::remove(&mut schema, &self.hidden_names(node)?);
        declare_required(&mut schema);
        Ok(schema)
    }

    fn checked(&mut self, node: &Node<'d>) -> Result<Schema, Fault> {
        let schema = self.convert(node, 0)?;
        self.define_all(&schema, node)?;
        Ok(schema)
    }
}

/// A field that is required and not described must be an argument too, or no call could succeed.
fn declare_required(schema: &mut Schema) {
    let required = schema.get("required").and_then(Value::as_array).cloned();
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        for name in required.iter().flatten().filter_map(Value::as_str) {
            fields.entry(name).or_insert_with(|| Schema::new().into());
        }
    }
}

/// Whether `schema` names this type, alone or among others.
pub(crate) fn has_type(schema: &Schema, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|each| each == name),
        one => one.is_some_and(|one| one == name),
    }
}

pub(crate) fn is_object(schema: &Schema) -> bool {
    has_type(schema, "object")
}

/// The value of a keyword that holds a converted schema. Those are all objects, or `false`.
pub(crate) fn into_schema(value: Value) -> Schema {
    match value {
        Value::Object(schema) => schema,
        Value::Bool(false) => Schema::from_iter([("not".to_owned(), Schema::new().into())]),
        _ => Schema::new(),
    }
}

/// What a keyword holds.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    One,
    List,
    Named,
}

fn holds(keyword: &str) -> Option<Holds> {
    Some(match keyword {
        "items" | "contains" | "unevaluatedItems" | "propertyNames" => Holds::One,
        "additionalProperties" | "unevaluatedProperties" => Holds::One,
        "not" | "if" | "then" | "else" => Holds::One,
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Holds::List,
        "properties" | "patternProperties" | "dependentSchemas" => Holds::Named,
        _ => return None,
    })
}

/// The schemas directly inside a converted one, each with its keyword.
fn children(schema: &Schema) -> impl Iterator<Item = (&str, &Schema)> {
    schema.iter().flat_map(|(keyword, value)| {
        let inside: Vec<_> = match (holds(keyword), value) {
            (Some(Holds::One), one) => vec![one],
            (Some(Holds::List), Value::Array(list)) => list.iter().collect(),
            (Some(Holds::Named), Value::Object(named)) => named.values().collect(),
            _ => Vec::new(),
        };
        let objects = inside.into_iter().filter_map(Value::as_object);
        objects.map(move |child| (keyword.as_str(), child))
    })
}

/// Takes out every `pattern`, and says whether there was one.
pub(crate) fn remove_patterns(schema: &mut Schema) -> bool {
    let mut found = schema.remove("pattern").is_some();
    for (keyword, value) in schema {
        let inside: Vec<_> = match (holds(keyword), value) {
            (Some(Holds::One), one) => vec![one],
            (Some(Holds::List), Value::Array(list)) => list.iter_mut().collect(),
            (Some(Holds::Named), Value::Object(named)) => named.values_mut().collect(),
            (_, Value::Object(named)) if keyword == "$defs" => named.values_mut().collect(),
            _ => continue,
        };
        for child in inside.into_iter().filter_map(Value::as_object_mut) {
            found |= remove_patterns(child);
        }
    }
    found
}
