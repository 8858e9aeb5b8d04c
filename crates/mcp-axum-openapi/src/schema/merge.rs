//! Writes out the root of a converted schema.

use std::collections::HashSet;
use std::mem::take;

use serde_json::{Value, json};

use super::dialect::{NOTES, also};
use super::{Schema, Schemas, into_schema};
use crate::error::Fault;
use crate::node::Node;

impl<'d> Schemas<'d> {
    /// Merges its `$ref` and `allOf` into it. Only what truly conflicts is left in `allOf`.
    pub(crate) fn flatten(&mut self, mut schema: Schema, at: &Node<'d>) -> Result<Schema, Fault> {
        let mut parts = Vec::from_iter(self.take_target(&mut schema, at)?);
        if let Some(Value::Array(members)) = schema.remove("allOf") {
            parts.extend(members.into_iter().map(into_schema));
        }
        let mut whole = Schema::new();
        for part in parts {
            merge(&mut whole, self.flatten(part, at)?);
        }
        merge(&mut whole, schema);
        Ok(whole)
    }

    /// Flattens it, and takes away the choice of `null`.
    pub(crate) fn without_null(&mut self, schema: Schema, at: &Node<'d>) -> Result<Schema, Fault> {
        let mut schema = self.flatten(schema, at)?;
        if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
            if branches.iter().any(|branch| branch["type"] != "null") {
                branches.retain(|branch| branch["type"] != "null");
            }
            if let [only] = &mut branches[..] {
                let mut only = self.without_null(into_schema(take(only)), at)?;
                schema.remove("anyOf");
                merge(&mut only, schema);
                schema = only;
            }
        }
        if let Some(Value::Array(types)) = schema.get("type")
            && let [only] = types.iter().filter(|it| *it != "null").collect::<Vec<_>>()[..]
        {
            schema.insert("type".to_owned(), only.clone());
        }
        if schema.contains_key("properties") {
            schema.entry("type").or_insert_with(|| "object".into());
        }
        Ok(schema)
    }
}

/// Makes `whole` require `part` too. The notes of `part` win.
///
/// The fields of both are allowed even where one has `additionalProperties: false`, which is what
/// authors mean, although JSON Schema would then accept nothing.
fn merge(whole: &mut Schema, mut part: Schema) {
    if whole.is_empty() {
        *whole = part;
        return;
    }
    // These mean something only together.
    if whole.contains_key("if") && part.contains_key("if") {
        let condition = ["if", "then", "else"].map(|keyword| part.remove_entry(keyword));
        also(whole, condition.into_iter().flatten().collect());
    }
    for (keyword, new) in part {
        let Some(old) = whole.get_mut(&keyword).filter(|old| **old != new) else {
            whole.insert(keyword, new);
            continue;
        };
        match (keyword.as_str(), old, new) {
            (note, old, new) if NOTES.contains(&note) || note == "format" => *old = new,
            ("properties", Value::Object(old), Value::Object(new)) => merge_properties(old, new),
            ("allOf", Value::Array(old), Value::Array(new)) => old.extend(new),
            ("required", Value::Array(old), Value::Array(new)) => {
                let known: HashSet<_> = old.iter().cloned().collect();
                old.extend(new.into_iter().filter(|name| !known.contains(name)));
            }
            ("additionalProperties", old, new) if *old == true || new == false => *old = new,
            ("additionalProperties", old, new) if *old == false || new == true => {}
            ("type", Value::String(old), Value::Array(new)) if new.contains(&json!(old)) => {}
            ("type", old @ Value::Array(_), new @ Value::String(_)) if lists(old, &new) => {
                *old = new;
            }
            (_, _, new) => also(whole, json!({keyword: new})),
        }
    }
}

fn lists(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(item))
}

fn merge_properties(old: &mut Schema, new: Schema) {
    for (name, schema) in new {
        match old.get_mut(&name) {
            Some(Value::Object(known)) => merge(known, into_schema(schema)),
            _ => drop(old.insert(name, schema)),
        }
    }
}
