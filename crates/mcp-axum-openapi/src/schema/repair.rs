//! Repairs a schema that no value fits, if its author can have meant only one thing.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::dialect::number;
use super::{Schema, Schemas, declare_required, has_type};
use crate::error::Fault;
use crate::node::{Node, as_flag};

/// The type that each pair of keywords limits, its lower bound and its upper one.
const RANGES: [(&str, &str, &str); 7] = [
    ("number", "minimum", "maximum"),
    ("number", "exclusiveMinimum", "maximum"),
    ("number", "minimum", "exclusiveMaximum"),
    ("number", "exclusiveMinimum", "exclusiveMaximum"),
    ("string", "minLength", "maxLength"),
    ("array", "minItems", "maxItems"),
    ("object", "minProperties", "maxProperties"),
];

/// The error says why no value fits.
type Repaired = Result<(), String>;

impl<'d> Schemas<'d> {
    pub(super) fn repair(&mut self, schema: &mut Schema, node: &Node<'d>) -> Result<(), Fault> {
        let mut repaired = self.repair_union(schema, node)?;
        if ["enum", "const", "default"]
            .iter()
            .any(|it| schema.contains_key(*it))
        {
            repaired = repaired.and(self.repair_choices(schema, node)?);
        }
        if is_closed(schema) && !schema.contains_key("allOf") {
            declare_required(schema);
        }
        if let Err(cause) = repaired.and(check_ranges(schema)) {
            *schema = self.unsatisfiable(node, &cause);
        }
        Ok(())
    }

    /// The `type` of the schema, or of one that it extends.
    fn type_of(&mut self, node: &Node<'d>) -> Result<Option<&'d Value>, Fault> {
        let parts = self.parts(node)?;
        Ok(parts
            .iter()
            .rev()
            .find_map(|it| it.get("type"))
            .map(|it| it.value))
    }

    /// Generators put `type: object` and `additionalProperties: false` on any union.
    fn repair_union(&mut self, schema: &mut Schema, node: &Node<'d>) -> Result<Repaired, Fault> {
        if !schema.contains_key("anyOf") || !(is_closed(schema) || schema.contains_key("type")) {
            return Ok(Ok(()));
        }
        let (mut may_fit, mut adds_fields) = (false, false);
        for branch in [node.list("oneOf")?, node.list("anyOf")?].concat() {
            let types = self.type_of(&branch)?.zip(schema.get("type"));
            may_fit |= types.is_none_or(|(one, other)| types_overlap(one, other));
            for part in self.parts(&branch)? {
                let is_new = |name| {
                    schema
                        .get("properties")
                        .is_none_or(|own| own.get(name).is_none())
                };
                adds_fields |= part
                    .members("properties")?
                    .iter()
                    .any(|(name, _)| is_new(*name));
            }
        }
        if adds_fields && is_closed(schema) {
            schema.remove("additionalProperties");
        }
        if !may_fit
            && let Some(own) = schema.remove("type")
            && (own != "object" || schema.contains_key("properties"))
        {
            return Ok(Err(format!("none of its variants is of its type, {own}")));
        }
        Ok(Ok(()))
    }

    fn repair_choices(&mut self, schema: &mut Schema, node: &Node<'d>) -> Result<Repaired, Fault> {
        let inherited = self.type_of(node)?;
        let own = schema
            .get("type")
            .filter(|own| *own != "object" || inherited.is_none());
        let Some(types) = own.or(inherited).cloned() else {
            return Ok(Ok(()));
        };
        if let Some(default) = schema.get_mut("default")
            && let Some(meant) = retyped(default, &types)
        {
            *default = meant;
        }
        if let Some(only) = schema.get_mut("const").filter(|it| !it.is_null()) {
            match retyped(only, &types) {
                Some(meant) => *only = meant,
                None => return Ok(Err(format!("its `const` is not of its type, {types}"))),
            }
        }
        let Some(Value::Array(choices)) = schema.remove("enum") else {
            return Ok(Ok(()));
        };
        let is_for_items = names(&types).any(|it| it == "array")
            && choices
                .iter()
                .all(|it| it.is_null() || retyped(it, &types).is_none());
        if !is_for_items {
            return Ok(set_choices(schema, &choices, Some(&types)));
        }
        let of_items = self.parts(node)?.iter().find_map(|it| it.get("items"));
        let types = of_items.map(|it| self.type_of(&it)).transpose()?.flatten();
        let choices: Vec<_> = choices.into_iter().filter(|it| !it.is_null()).collect();
        match schema.entry("items").or_insert_with(|| json!({})) {
            // The items' own `enum` wins.
            Value::Object(items) if !items.contains_key("enum") && !choices.is_empty() => {
                Ok(set_choices(items, &choices, types)
                    .map_err(|cause| format!("for its items, {cause}")))
            }
            _ => Ok(Ok(())),
        }
    }
}

fn set_choices(schema: &mut Schema, written: &[Value], types: Option<&Value>) -> Repaired {
    let meant = |choice: &Value| match types {
        Some(types) if !choice.is_null() => retyped(choice, types),
        _ => Some(choice.clone()),
    };
    let mut seen = HashSet::new();
    let choices: Vec<_> = written
        .iter()
        .filter_map(meant)
        .filter(|it| seen.insert(it.to_string()))
        .collect();
    if choices.iter().all(Value::is_null) && !written.iter().all(Value::is_null) {
        return Err(format!(
            "no value of its `enum` is of its type, {}",
            types.unwrap_or(&Value::Null)
        ));
    }
    if !choices.iter().any(|it| is_within_bounds(it, schema)) {
        return Err("no value of its `enum` is within its bounds".to_owned());
    }
    schema.insert("enum".to_owned(), choices.into());
    Ok(())
}

fn is_within_bounds(value: &Value, schema: &Schema) -> bool {
    let (size, least, most) = match value {
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Number(number) => (number.as_f64().unwrap_or_default(), "minimum", "maximum"),
        _ => return true,
    };
    let bound = |keyword| schema.get(keyword).and_then(Value::as_f64);
    bound(least).is_none_or(|it| it <= size) && bound(most).is_none_or(|it| size <= it)
}

fn check_ranges(schema: &Schema) -> Repaired {
    for (kind, least, most) in RANGES {
        let applies = !schema.contains_key("type")
            || has_type(schema, kind)
            || (kind == "number" && has_type(schema, "integer"));
        if let (true, Some(low), Some(high)) = (applies, schema.get(least), schema.get(most)) {
            let is_open = least.starts_with("exclusive") || most.starts_with("exclusive");
            if low.as_f64() > high.as_f64() || (is_open && low.as_f64() == high.as_f64()) {
                return Err(format!("its `{least}` is {low} and its `{most}` is {high}"));
            }
        }
    }
    Ok(())
}

pub(super) fn is_closed(schema: &Schema) -> bool {
    schema
        .get("additionalProperties")
        .is_some_and(|it| *it == false)
        && !schema.contains_key("patternProperties")
}

/// The names in the value of `type`.
fn names(types: &Value) -> impl Iterator<Item = &str> {
    let listed = types
        .as_array()
        .map_or(std::slice::from_ref(types), Vec::as_slice);
    listed.iter().map(|it| it.as_str().unwrap_or("null"))
}

/// Whether a value other than the `null` of "nullable" can be of both.
pub(super) fn types_overlap(one: &Value, other: &Value) -> bool {
    let kinds = |types| {
        names(types)
            .filter(|it| *it != "null")
            .map(|it| if it == "integer" { "number" } else { it })
    };
    kinds(one).next().is_none()
        || kinds(other).next().is_none()
        || kinds(one).any(|it| kinds(other).any(|own| own == it))
}

/// `value` if it is of one of `types`, or else what it is in or out of quotes.
pub(crate) fn retyped(value: &Value, types: &Value) -> Option<Value> {
    let fits = |value: &Value| {
        names(types).any(|name| match name {
            "null" => value.is_null(),
            "boolean" => value.is_boolean(),
            "integer" => value.as_f64().is_some_and(|it| it.fract() == 0.0),
            "number" => value.is_number(),
            "string" => value.is_string(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            // The validator names it.
            _ => true,
        })
    };
    let other = match value {
        _ if fits(value) => value.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::String(text) => number(text).or(as_flag(value).map(Value::from))?,
        _ => return None,
    };
    Some(other).filter(fits)
}
