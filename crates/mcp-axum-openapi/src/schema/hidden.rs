//! `readOnly` properties are no part of a request, and `writeOnly` ones none of a response.

use std::collections::HashSet;

use serde_json::Value;

use super::budget::NODE;
use super::{Direction, Schema, Schemas};
use crate::error::Fault;
use crate::node::Node;

impl<'d> Schemas<'d> {
    /// One member of an `allOf` may hide a property that another requires.
    pub(super) fn hidden_names(&mut self, node: &Node<'d>) -> Result<HashSet<&'d str>, Fault> {
        let hiding = match self.direction {
            Direction::Request => "readOnly",
            Direction::Response => "writeOnly",
        };
        let (mut names, tag) = (HashSet::new(), self.discriminator(node)?.map(|it| it.tag));
        for part in self.parts(node)? {
            for (name, property) in part.members("properties")? {
                // A subtype cannot be told without its tag.
                if Some(name) != tag && self.parts(&property)?.iter().any(|it| it.is(hiding)) {
                    names.insert(name);
                }
            }
        }
        Ok(names)
    }

    /// The schema, and all that its `$ref`s and `allOf`s add to it.
    pub(crate) fn parts(&mut self, node: &Node<'d>) -> Result<Vec<Node<'d>>, Fault> {
        let (mut found, mut waiting) = (Vec::new(), vec![node.clone()]);
        let mut seen = HashSet::new();
        while let Some(part) = waiting.pop() {
            self.budget.spend(NODE, node)?;
            if seen.insert(std::ptr::from_ref(part.value)) {
                waiting.extend(part.target()?);
                waiting.extend(part.list("allOf")?);
                found.push(part);
            }
        }
        Ok(found)
    }
}

pub(super) fn remove(schema: &mut Schema, names: &HashSet<&str>) {
    if names.is_empty() {
        return;
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !names.contains(name.as_str()));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name.as_str().is_none_or(|name| !names.contains(name)));
        if required.is_empty() {
            schema.remove("required");
        }
    }
    if let Some(Value::Array(members)) = schema.get_mut("allOf") {
        for member in members.iter_mut().filter_map(Value::as_object_mut) {
            remove(member, names);
        }
    }
}
