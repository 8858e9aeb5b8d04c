//! Offers the fields of a union's variants side by side. The route checks which go together.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::merge::choices;
use super::{Schema, Schemas, describe, into_schema};
use crate::error::Fault;
use crate::node::Node;

impl<'d> Schemas<'d> {
    /// Makes one object of the variants, and gives these.
    pub(crate) fn pool_variants(
        &mut self,
        schema: &mut Schema,
        at: &Node<'d>,
    ) -> Result<Vec<Value>, Fault> {
        let Some(Value::Array(branches)) = schema.remove("anyOf") else {
            return Ok(Vec::new());
        };
        let mut fields = into_schema(schema.remove("properties").unwrap_or_default());
        let (mut forms, mut variants) = (Schema::new(), Vec::new());
        for branch in branches {
            let mut variant = self.flatten(into_schema(branch), at)?;
            if self.why_unsatisfiable(&variant, at)?.is_some() {
                continue;
            }
            self.pool_variants(&mut variant, at)?;
            let variant = Value::from(variant);
            for (name, field) in variant["properties"].as_object().into_iter().flatten() {
                if let Value::Array(known) = forms.entry(name).or_insert_with(|| json!([]))
                    && !known.contains(field)
                {
                    known.push(field.clone());
                }
            }
            variants.push(variant);
        }
        for (name, mut known) in forms {
            let field = if known.get(1).is_none() {
                known[0].take()
            } else {
                json!({"anyOf": known})
            };
            fields.entry(name).or_insert(field);
        }
        schema.insert("type".to_owned(), "object".into());
        schema.insert("properties".to_owned(), fields.into());
        Ok(variants)
    }

    /// The same for a parent's subtypes, where each field says with which tags it goes.
    pub(super) fn pool_subtypes(
        &mut self,
        schema: &mut Schema,
        at: &Node<'d>,
    ) -> Result<(), Fault> {
        let Some(&tag) = schema
            .get("anyOf")
            .and_then(|it| self.subtypes.tags.get(it))
        else {
            return Ok(());
        };
        let variants = self.pool_variants(schema, at)?;
        let is_open = |it: &Value| {
            it.get("additionalProperties")
                .is_some_and(|it| *it != false)
        };
        if variants.iter().any(is_open) {
            schema.insert("additionalProperties".to_owned(), true.into());
        }
        let mut required = schema
            .get("required")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
        for (name, field) in fields.into_iter().flatten() {
            self.budget.spend(variants.len(), at)?;
            let has = |it: &&Value| it["properties"].get(name).is_some();
            let needs = |it: &&Value| {
                it["required"]
                    .as_array()
                    .is_some_and(|all| all.iter().any(|it| it == name))
            };
            let (having, needing): (Vec<_>, Vec<_>) = (
                variants.iter().filter(has).collect(),
                variants.iter().filter(needs).collect(),
            );
            if needing.len() == variants.len() && !required.iter().any(|it| it == name) {
                required.push(name.as_str().into());
            }
            if name == tag {
                *field = tag_field(&variants, tag);
                continue;
            }
            let when = |some: &[&Value]| {
                let values = tags(some.iter().copied(), tag)
                    .filter(|_| (1..variants.len()).contains(&some.len()))?;
                let values: Vec<_> = values.iter().map(Value::to_string).collect();
                Some(format!("when `{tag}` is {}", values.join(" or ")))
            };
            let line = match (when(&having), when(&needing)) {
                (Some(only), Some(needed)) if only == needed => {
                    format!("Only {only}, and then required.")
                }
                (Some(only), Some(needed)) => format!("Only {only}. Required {needed}."),
                (Some(only), None) => format!("Only {only}."),
                (None, Some(needed)) => format!("Required {needed}."),
                (None, None) => continue,
            };
            self.budget.spend(line.len(), at)?;
            field
                .as_object_mut()
                .into_iter()
                .for_each(|it| describe(it, &line));
        }
        if !required.is_empty() {
            schema.insert("required".to_owned(), required.into());
        }
        Ok(())
    }
}

/// The values of the tag in these variants. `None` if one takes any.
fn tags<'v>(variants: impl IntoIterator<Item = &'v Value>, tag: &str) -> Option<Vec<Value>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for variant in variants {
        for value in choices(variant["properties"][tag].as_object()?)? {
            if seen.insert(value) {
                all.push(value.clone());
            }
        }
    }
    Some(all)
}

/// It has every variant's tag, and says what each is for.
fn tag_field(variants: &[Value], tag: &str) -> Value {
    let mut field = Schema::new();
    let last = variants.last().unwrap_or(&Value::Null);
    field.extend(
        last["properties"][tag]
            .get("description")
            .map(|it| ("description".to_owned(), it.clone())),
    );
    match tags(variants, tag) {
        Some(all) => field.insert("enum".to_owned(), all.into()),
        None => field.insert("type".to_owned(), "string".into()),
    };
    for variant in variants {
        let is_own = |text: &&str| {
            variants
                .iter()
                .filter(|it| it["description"] == *text)
                .count()
                == 1
        };
        if let (Some(text), Some(values)) = (
            variant["description"].as_str().filter(is_own),
            tags([variant], tag),
        ) {
            let values: Vec<_> = values.iter().map(Value::to_string).collect();
            describe(&mut field, &format!("- {}: {text}", values.join(", ")));
        }
    }
    field.into()
}
