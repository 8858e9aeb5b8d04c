//! One schema, keyword by keyword.

use std::ptr;

use serde_json::{Value, json};

use super::budget::NODE;
use super::dialect::{self, ANNOTATIONS, with_null};
use super::{DEPTH, Holds, Schema, Schemas, View, hidden, holds, into_schema};
use crate::error::Fault;
use crate::node::Node;

impl<'d> Schemas<'d> {
    /// Its `$ref`s are given names, and not yet followed.
    pub(super) fn convert(
        &mut self,
        node: &Node<'d>,
        view: View,
        depth: usize,
    ) -> Result<Schema, Fault> {
        if depth > DEPTH {
            return Err(node.broken(format!("schemas nest more than {DEPTH} deep")));
        }
        self.budget.spend(NODE, node)?;
        let source = match node.value {
            Value::Object(source) => source,
            Value::Bool(_) | Value::Null => return Ok(into_schema(node.value.clone())),
            _ => return Err(node.broken("a schema must be an object")),
        };
        if view == View::Whole
            && let Some(choice) = self.choice_of_subtypes(node)?
        {
            return Ok(with_null(choice, node));
        }
        let of_parts = self.view_of_parts(node, view)?;
        let mut schema = Schema::new();
        let target = node.target()?;
        let notes_only = self.is_3_0 && target.is_some();
        if let Some(target) = target {
            schema.insert("$ref".to_owned(), self.refer(target, of_parts)?);
        }
        for (keyword, value) in source {
            self.budget.spend(NODE, node)?;
            if notes_only && !ANNOTATIONS.contains(&keyword.as_str()) {
                continue;
            }
            if let Some(holds) = holds(keyword).filter(|_| !value.is_null()) {
                let view = if keyword == "allOf" {
                    of_parts
                } else {
                    View::Whole
                };
                // A bundler's `$ref` in place of a list or a map may lead back into it.
                let shared = match holds != Holds::One && value["$ref"].is_string() {
                    true => Some(ptr::from_ref(node.child(keyword, value).followed()?.value)),
                    false => None,
                };
                let is_circle = shared.is_some_and(|it| !self.unfinished.insert(it));
                let converted = self.subschemas(node, keyword, holds, view, depth + 1, is_circle);
                if let Some(finished) = shared.filter(|_| !is_circle) {
                    self.unfinished.remove(&finished);
                }
                schema.extend(converted?);
                continue;
            }
            let value = match keyword.as_str() {
                "enum" | "required" => node.child(keyword, value).followed()?.value,
                "description" => node
                    .child(keyword, value)
                    .followed()
                    .map_or(value, |it| it.value),
                _ => value,
            };
            if dialect::copy(keyword, value, &mut schema) {
                self.budget.spend_on(value, node)?;
            }
        }
        // Whole objects as examples are long, and often out of date.
        if let Some(example) = source.get("example").filter(|it| it.is_string()) {
            self.budget.spend_on(example, node)?;
            schema.entry("examples").or_insert_with(|| json!([example]));
        }
        self.cut_loop_through_parent(&mut schema, node)?;
        self.tag_branches(&mut schema, node)?;
        let fields = ["properties", "required", "allOf"];
        if fields.iter().any(|keyword| schema.contains_key(*keyword)) {
            hidden::remove(&mut schema, &self.hidden_names(node)?);
        }
        self.check_patterns(&mut schema, node);
        dialect::modernize(&mut schema, node);
        self.repair(&mut schema, node)?;
        Ok(with_null(schema, node))
    }

    fn subschemas(
        &mut self,
        node: &Node<'d>,
        keyword: &str,
        holds: Holds,
        view: View,
        depth: usize,
        is_circle: bool,
    ) -> Result<Option<(String, Value)>, Fault> {
        let convert = |schemas: &mut Self, child: &Node<'d>| match is_circle {
            true => Ok(json!({"$ref": schemas.refer(child.clone(), view)?})),
            false => schemas.convert(child, view, depth).map(Value::from),
        };
        let value = &node.value[keyword];
        // Before 2020-12, a tuple was a list under `items`.
        let is_tuple = keyword == "items" && value.is_array();
        let converted = match if is_tuple { Holds::List } else { holds } {
            Holds::One if value.is_boolean() => value.clone(),
            Holds::One => convert(self, &node.child(keyword, value))?,
            Holds::List => {
                let items = node.list(keyword)?;
                if items.is_empty() {
                    return Ok(None);
                }
                let each = items.iter().map(|item| convert(self, item));
                json!(each.collect::<Result<Vec<_>, _>>()?)
            }
            Holds::Named => {
                let mut named = Schema::new();
                for (name, child) in node.members(keyword)? {
                    self.budget.spend(name.len(), node)?;
                    named.insert(name.to_owned(), convert(self, &child)?);
                }
                named.into()
            }
        };
        let keyword = if is_tuple { "prefixItems" } else { keyword };
        Ok(Some((keyword.to_owned(), converted)))
    }

    /// A parent may list its children in `oneOf`, while each child has the parent in its `allOf`.
    /// Read strictly, that never ends. The child means the parent's other keywords.
    fn cut_loop_through_parent(
        &mut self,
        schema: &mut Schema,
        child: &Node<'d>,
    ) -> Result<(), Fault> {
        let Some(Value::Array(converted)) = schema.get_mut("allOf") else {
            return Ok(());
        };
        for (member, converted) in child.list("allOf")?.iter().zip(converted) {
            let Some(parent) = member.target()? else {
                continue;
            };
            let branches = [parent.list("oneOf")?, parent.list("anyOf")?].concat();
            self.budget.spend(branches.len(), child)?;
            let mut targets = branches.iter().filter_map(|it| it.target().ok()?);
            if targets.any(|target| target.place == child.place) {
                *converted = json!({"$ref": self.definitions.refer(parent, View::WithoutChoice)});
            }
        }
        Ok(())
    }
}
