//! Writes a converted schema and its parts out as one.

use std::collections::HashSet;
use std::mem::take;

use serde_json::{Value, json};

use super::dialect::{ANNOTATIONS, also, remove_null};
use super::repair::{is_closed, types_overlap};
use super::{Schema, Schemas, children_mut, into_schema};
use crate::error::Fault;
use crate::node::Node;

impl<'d> Schemas<'d> {
    /// Merges its `$ref` and `allOf` into it. Only what truly conflicts is left in `allOf`.
    pub(crate) fn flatten(&mut self, schema: Schema, at: &Node<'d>) -> Result<Schema, Fault> {
        Ok(self.merged(schema, at)?.0)
    }

    /// Flattens the schemas in it whose parts, read strictly, would refuse each other's values.
    pub(super) fn reconcile(&mut self, schema: &mut Schema, at: &Node<'d>) -> Result<(), Fault> {
        for child in children_mut(schema) {
            self.reconcile(child, at)?;
        }
        let has_own_rules = || {
            ["type", "properties", "enum"]
                .iter()
                .any(|it| schema.contains_key(*it))
        };
        if (schema.contains_key("allOf") || (schema.contains_key("$ref") && has_own_rules()))
            && let (whole, true) = self.merged(schema.clone(), at)?
        {
            *schema = whole;
        }
        Ok(())
    }

    /// Also says whether the result accepts more than the parts do together.
    fn merged(&mut self, mut schema: Schema, at: &Node<'d>) -> Result<(Schema, bool), Fault> {
        let mut written = Vec::from_iter(self.take_target(&mut schema, at)?);
        if let Some(Value::Array(members)) = schema.remove("allOf") {
            written.extend(members.into_iter().map(into_schema));
        }
        let parts = written.into_iter().map(|part| self.merged(part, at));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        // Generators put `type: object` beside any reference.
        let is_stray = schema.get("type").is_some_and(|it| it == "object")
            && !schema.contains_key("properties")
            && parts
                .iter()
                .any(|(part, _)| contradiction(part, &schema).is_some());
        if is_stray {
            schema.remove("type");
        }
        let (mut whole, mut is_looser) = (Schema::new(), is_stray);
        for (part, was_loosened) in parts.into_iter().chain([(schema, false)]) {
            if let Some(keyword) = contradiction(&whole, &part) {
                let cause = format!("parts of it, or of a schema in it, share no `{keyword}`");
                return Ok((self.unsatisfiable(at, &cause), true));
            }
            is_looser |= merge(&mut whole, part) | was_loosened;
        }
        Ok((whole, is_looser))
    }

    /// Flattens it, and takes away the choice of `null`.
    pub(crate) fn without_null(&mut self, schema: Schema, at: &Node<'d>) -> Result<Schema, Fault> {
        let mut schema = self.flatten(schema, at)?;
        remove_null(&mut schema);
        if let Some([only]) = schema
            .get_mut("anyOf")
            .and_then(Value::as_array_mut)
            .map(Vec::as_mut_slice)
        {
            let mut only = self.without_null(into_schema(take(only)), at)?;
            schema.remove("anyOf");
            merge(&mut only, schema);
            schema = only;
        }
        if schema.contains_key("properties") {
            schema.entry("type").or_insert_with(|| "object".into());
        }
        Ok(schema)
    }
}

/// The keyword in which two schemas have no value in common.
fn contradiction(one: &Schema, other: &Schema) -> Option<&'static str> {
    let both = |keyword| one.get(keyword).zip(other.get(keyword));
    if both("type").is_some_and(|(one, other)| !types_overlap(one, other)) {
        return Some("type");
    }
    let (one, other) = (
        choices(one)?,
        choices(other)?.iter().collect::<HashSet<_>>(),
    );
    (!one.iter().any(|it| other.contains(it))).then_some("enum")
}

pub(super) fn choices(schema: &Schema) -> Option<&[Value]> {
    let only = schema.get("const").map(std::slice::from_ref);
    only.or_else(|| schema.get("enum")?.as_array().map(Vec::as_slice))
}

fn refuses_fields_of(one: &Schema, other: &Schema) -> bool {
    let fields = other.get("properties").and_then(Value::as_object);
    let is_known = |name| {
        one.get("properties")
            .is_some_and(|own| own.get(name).is_some())
    };
    is_closed(one) && !fields.into_iter().flat_map(Schema::keys).all(is_known)
}

/// Makes `whole` require `part` too, and says whether it had to loosen either. The notes of `part` win.
///
/// The fields of both are allowed even where one has `additionalProperties: false`, which is what
/// authors mean, although JSON Schema would then accept nothing.
fn merge(whole: &mut Schema, mut part: Schema) -> bool {
    if whole.is_empty() {
        *whole = part;
        return false;
    }
    let mut is_looser = refuses_fields_of(whole, &part) || refuses_fields_of(&part, whole);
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
            (note, old, new) if ANNOTATIONS.contains(&note) || note == "format" => *old = new,
            ("properties", Value::Object(old), Value::Object(new)) => {
                is_looser |= merge_properties(old, new)
            }
            ("enum", Value::Array(old), Value::Array(new)) => {
                let known: HashSet<_> = new.into_iter().collect();
                old.retain(|it| known.contains(it));
            }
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
    is_looser
}

fn lists(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(item))
}

/// A field that is declared again with another type or other choices is overridden.
fn merge_properties(old: &mut Schema, new: Schema) -> bool {
    let mut is_looser = false;
    for (name, schema) in new {
        let schema = into_schema(schema);
        match old.get_mut(&name) {
            Some(Value::Object(known)) if contradiction(known, &schema).is_none() => {
                is_looser |= merge(known, schema)
            }
            _ => is_looser |= old.insert(name, schema.into()).is_some(),
        }
    }
    is_looser
}
