//! From OpenAPI's schemas to self-contained ones of JSON Schema 2020-12.
//!
//! Each schema that a `$ref` names is converted once, and stays a reference. Only the root of a
//! body or a parameter is written out, so that its fields can be arguments.

mod budget;
mod convert;
mod definitions;
mod dialect;
mod discriminator;
mod hidden;
mod merge;
mod patterns;
mod repair;
mod subtypes;
mod unsatisfiable;
mod variants;

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

pub(crate) use self::budget::Budget;
use self::definitions::{Definitions, View};
pub(crate) use self::dialect::remove_null;
pub(crate) use self::repair::retyped;
use self::subtypes::Subtypes;
use crate::error::Fault;
use crate::node::Node;

pub(crate) type Schema = Map<String, Value>;

/// How deep schemas may nest, and how long a chain of `allOf`, `anyOf` and `$ref` may be.
const DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Request,
    Response,
}

/// Converts the schemas of one document.
pub(crate) struct Schemas<'d> {
    /// In 3.0, constraints beside a `$ref` do not count.
    is_3_0: bool,

    direction: Direction,
    definitions: Definitions<'d>,
    subtypes: Subtypes<'d>,
    /// Whether each pattern compiles.
    patterns: HashMap<String, bool>,
    /// The lists and maps of schemas that a `$ref` named, and that are being converted.
    unfinished: HashSet<*const Value>,
    pub(crate) budget: Budget,
}

impl<'d> Schemas<'d> {
    pub(crate) fn new(root: &Node<'d>, direction: Direction, budget: Budget) -> Self {
        let version = root.value["openapi"].to_string();
        Self {
            is_3_0: version.trim_matches('"').starts_with("3.0"),
            direction,
            subtypes: Subtypes::of(root),
            patterns: HashMap::new(),
            unfinished: HashSet::new(),
            definitions: Definitions::default(),
            budget,
        }
    }

    /// The schema at `node`, with the `$ref` and `allOf` of its root merged into one object.
    pub(crate) fn whole(&mut self, node: &Node<'d>) -> Result<Schema, Fault> {
        let schema = self.checked(node)?;
        let schema = self.flatten(schema, node)?;
        self.refuse_unsatisfiable(&schema, node)?;
        Ok(schema)
    }

    /// As [`whole`](Self::whole), less a `null` that stands for "no body", and with the fields of its subtypes as its own.
    pub(crate) fn for_body(&mut self, node: &Node<'d>) -> Result<Schema, Fault> {
        let schema = self.checked(node)?;
        let mut schema = self.without_null(schema, node)?;
        self.refuse_unsatisfiable(&schema, node)?;
        // Each field is an argument.
        for (_, field) in children(&schema).filter(|(keyword, _)| *keyword == "properties") {
            self.refuse_unsatisfiable(field, node)?;
        }
        self.pool_subtypes(&mut schema, node)?;
        hidden::remove(&mut schema, &self.hidden_names(node)?);
        declare_required(&mut schema);
        Ok(schema)
    }

    fn checked(&mut self, node: &Node<'d>) -> Result<Schema, Fault> {
        let mut schema = self.convert(node, View::Whole, 0)?;
        self.define_all(&schema, node)?;
        self.reconcile(&mut schema, node)?;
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

fn children_mut(schema: &mut Schema) -> impl Iterator<Item = &mut Schema> {
    let inside = schema
        .iter_mut()
        .flat_map(|(keyword, value)| match (holds(keyword), value) {
            (Some(Holds::One), one) => vec![one],
            (Some(Holds::List), Value::Array(list)) => list.iter_mut().collect(),
            (Some(Holds::Named), Value::Object(named)) => named.values_mut().collect(),
            _ => Vec::new(),
        });
    inside.filter_map(Value::as_object_mut)
}

/// Adds a line to the schema's description.
fn describe(schema: &mut Schema, line: &str) {
    let own = schema
        .get("description")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let text = format!("{}\n{line}", own.trim_end());
    schema.insert("description".to_owned(), text.trim_start().into());
}
