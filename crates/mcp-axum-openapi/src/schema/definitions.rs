//! The schemas that `$ref`s name, and which of them a tool needs.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::budget::{NODE, size_of_members};
use super::{DEPTH, Schema, Schemas, children};
use crate::error::Fault;
use crate::name::words;
use crate::node::Node;

const PREFIX: &str = "#/$defs/";

/// How many schemas may apply to one value. A few `$ref`s that each name the next one twice
/// would otherwise make every call take for ever.
const WIDTH: usize = 10_000;

/// How many definitions one tool may use.
const MOST: usize = 1_000;

/// What a reference to a schema means.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum View {
    /// The schema, or any of its subtypes.
    Whole,
    /// The schema alone, as a subtype extends it.
    Own,
    /// The same, less the `oneOf` in which it lists its subtypes.
    WithoutChoice,
}

#[derive(Default)]
pub(super) struct Definitions<'d> {
    /// By the place and the view.
    names: HashMap<(String, View), String>,
    /// How often each stem has been used for a name.
    stems: HashMap<String, usize>,
    by_name: HashMap<String, Definition<'d>>,
}

struct Definition<'d> {
    node: Node<'d>,
    view: View,
    is_reconciled: bool,
    converted: Option<Converted>,
    width: Option<usize>,
}

struct Converted {
    schema: Schema,
    size: usize,
    uses: Vec<String>,
}

impl<'d> Definitions<'d> {
    /// The value of a `$ref` to `node`.
    pub(super) fn refer(&mut self, node: Node<'d>, view: View) -> Value {
        let key = (node.place.clone(), view);
        let name = self.names.entry(key).or_insert_with(|| {
            let stem = words(node.place.rsplit('/').next().unwrap_or_default());
            let uses = self.stems.entry(stem.clone()).or_default();
            *uses += 1;
            // No stem has a dot.
            let name = match *uses {
                1 if !stem.is_empty() => stem,
                number => format!("{stem}.{number}"),
            };
            let definition = Definition {
                node,
                view,
                is_reconciled: false,
                converted: None,
                width: None,
            };
            self.by_name.insert(name.clone(), definition);
            name
        });
        format!("{PREFIX}{name}").into()
    }

    fn set(&mut self, name: &str, schema: Schema, is_reconciled: bool) {
        if let Some(definition) = self.by_name.get_mut(name) {
            definition.is_reconciled = is_reconciled;
            definition.converted = Some(Converted {
                size: size_of_members(&schema),
                uses: uses(&schema),
                schema,
            });
        }
    }

    /// What the `$ref` of `schema` names.
    pub(super) fn target(&self, schema: &Schema) -> Option<&Schema> {
        Some(&self.converted(reference(schema)?)?.schema)
    }

    fn converted(&self, name: &str) -> Option<&Converted> {
        self.by_name.get(name)?.converted.as_ref()
    }
}

impl<'d> Schemas<'d> {
    /// Converts all that `schema` leads to, and refuses what would expand without bound.
    pub(super) fn define_all(&mut self, schema: &Schema, at: &Node<'d>) -> Result<(), Fault> {
        let names = self.reachable([schema], at)?;
        for name in &names {
            self.width_of_definition(name, 0)?;
        }
        for name in names.iter().rev() {
            let definition = &self.definitions.by_name[name];
            if !definition.is_reconciled {
                let node = definition.node.clone();
                let mut schema = self.copy_of(name, &node)?;
                self.reconcile(&mut schema, &node)?;
                self.definitions.set(name, schema, true);
            }
        }
        self.width(schema, at, 0).map(drop)
    }

    /// The `$defs` for these schemas.
    pub(crate) fn used_by<'s>(
        &mut self,
        schemas: impl IntoIterator<Item = &'s Schema>,
        at: &Node<'d>,
    ) -> Result<Schema, Fault> {
        let names = self.reachable(schemas, at)?;
        let each = names.into_iter().map(|name| {
            let schema = self.copy_of(&name, at)?;
            Ok((name, schema.into()))
        });
        each.collect()
    }

    /// Takes the `$ref` out of `schema`, and gives what it named.
    pub(super) fn take_target(
        &mut self,
        schema: &mut Schema,
        at: &Node<'d>,
    ) -> Result<Option<Schema>, Fault> {
        let target = reference(schema).map(|name| self.copy_of(name, at));
        schema.remove("$ref");
        target.transpose()
    }

    fn copy_of(&mut self, name: &str, at: &Node<'d>) -> Result<Schema, Fault> {
        let Some(converted) = self.definitions.converted(name) else {
            return Ok(Schema::new());
        };
        self.budget.spend(converted.size, at)?;
        Ok(converted.schema.clone())
    }

    fn reachable<'s>(
        &mut self,
        schemas: impl IntoIterator<Item = &'s Schema>,
        at: &Node<'d>,
    ) -> Result<Vec<String>, Fault> {
        let mut waiting: Vec<_> = schemas.into_iter().flat_map(uses).collect();
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        while let Some(name) = waiting.pop() {
            self.budget.spend(NODE, at)?;
            if !seen.insert(name.clone()) {
                continue;
            }
            if found.len() == MOST {
                return Err(at.unsupported(format!("it leads to more than {MOST} other schemas")));
            }
            self.define(&name)?;
            let converted = self.definitions.converted(&name);
            waiting.extend(converted.iter().flat_map(|it| &it.uses).cloned());
            found.push(name);
        }
        Ok(found)
    }

    fn define(&mut self, name: &str) -> Result<(), Fault> {
        let definition = &self.definitions.by_name[name];
        if definition.converted.is_some() {
            return Ok(());
        }
        let (node, view) = (definition.node.clone(), definition.view);
        let mut schema = self.convert(&node, view, 0)?;
        if view == View::WithoutChoice {
            schema.remove("anyOf");
        }
        self.definitions.set(name, schema, false);
        Ok(())
    }

    fn width_of_definition(&mut self, name: &str, depth: usize) -> Result<usize, Fault> {
        let definition = &self.definitions.by_name[name];
        if let Some(width) = definition.width {
            return Ok(width);
        }
        let node = definition.node.clone();
        let schema = self.copy_of(name, &node)?;
        let width = self.width(&schema, &node, depth)?;
        let entry = self.definitions.by_name.entry(name.to_owned());
        entry.and_modify(|definition| definition.width = Some(width));
        Ok(width)
    }

    /// How many schemas apply to the very value that `schema` does.
    fn width(&mut self, schema: &Schema, at: &Node<'d>, depth: usize) -> Result<usize, Fault> {
        if depth > DEPTH {
            return Err(at.broken(format!(
                "the schema is defined by itself in a circle, or through more than {DEPTH} others"
            )));
        }
        let mut width = 1;
        if let Some(name) = reference(schema) {
            width += self.width_of_definition(name, depth + 1)?;
        }
        for (_, child) in children(schema).filter(|(keyword, _)| is_in_place(keyword)) {
            width += self.width(child, at, depth + 1)?;
        }
        if width > WIDTH {
            return Err(at.broken(format!(
                "the schema would expand to more than {WIDTH} schemas for one value"
            )));
        }
        Ok(width)
    }
}

fn is_in_place(keyword: &str) -> bool {
    matches!(
        keyword,
        "allOf" | "anyOf" | "not" | "if" | "then" | "else" | "dependentSchemas"
    )
}

fn reference(schema: &Schema) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix(PREFIX)
}

/// The definitions that `schema` names itself.
fn uses(schema: &Schema) -> Vec<String> {
    let inside = children(schema).flat_map(|(_, child)| uses(child));
    inside.chain(reference(schema).map(str::to_owned)).collect()
}
