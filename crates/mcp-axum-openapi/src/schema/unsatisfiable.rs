//! A schema that no value fits costs an operation its tool only if it leaves an argument no value.

use std::collections::HashMap;
use std::ptr;

use serde_json::{Value, json};

use super::definitions::Definitions;
use super::{DEPTH, Direction, Schema, Schemas, into_schema};
use crate::error::Fault;
use crate::node::Node;

/// Holds the reason. A document's own is never copied.
const MARK: &str = "$comment";

impl<'d> Schemas<'d> {
    /// What stands for such a schema. In a request it takes no value, and in a reply any.
    pub(super) fn unsatisfiable(&self, at: &Node<'d>, cause: &str) -> Schema {
        tracing::warn!(place = at.place, cause, "no value can fit a schema");
        if self.direction == Direction::Response {
            return Schema::new();
        }
        let place = &at.place;
        let reason = format!("at #{place}, no value can fit the schema, since {cause}");
        into_schema(json!({"not": {MARK: reason}, "description": "No value fits. Leave it out."}))
    }

    /// The reason, if `schema` or something that it cannot do without is unsatisfiable.
    pub(super) fn why_unsatisfiable(
        &mut self,
        schema: &Schema,
        at: &Node<'d>,
    ) -> Result<Option<String>, Fault> {
        let mut search = Search {
            definitions: &self.definitions,
            known: HashMap::new(),
            steps: 0,
        };
        let reason = search.reason(schema, 0).map(str::to_owned);
        self.budget.spend(search.steps, at)?;
        Ok(reason)
    }

    pub(super) fn refuse_unsatisfiable(
        &mut self,
        schema: &Schema,
        at: &Node<'d>,
    ) -> Result<(), Fault> {
        let reason = self.why_unsatisfiable(schema, at)?;
        reason.map_or(Ok(()), |reason| Err(Fault::Unsupported(reason)))
    }
}

struct Search<'a, 'd> {
    definitions: &'a Definitions<'d>,
    known: HashMap<*const Schema, Option<&'a str>>,
    steps: usize,
}

impl<'a> Search<'a, '_> {
    fn reason(&mut self, schema: &'a Schema, depth: usize) -> Option<&'a str> {
        self.steps += 1;
        if let Some(reason) = self.known.get(&ptr::from_ref(schema)) {
            return *reason;
        }
        if depth > DEPTH {
            return None;
        }
        // It may be met again inside itself.
        self.known.insert(schema, None);
        let marked = schema.get("not").and_then(|it| it[MARK].as_str());
        let reason = marked.or_else(|| self.reason_in_parts(schema, depth + 1));
        self.known.insert(schema, reason);
        reason
    }

    fn reason_in_parts(&mut self, schema: &'a Schema, depth: usize) -> Option<&'a str> {
        let list = |keyword| {
            schema
                .get(keyword)
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
        };
        let required =
            list("required").filter_map(|name| schema.get("properties")?.get(name.as_str()?));
        let needed = required.chain(list("allOf")).chain(schema.get("items"));
        let mut needed = needed
            .filter_map(Value::as_object)
            .chain(self.definitions.target(schema));
        needed
            .find_map(|part| self.reason(part, depth))
            .or_else(|| {
                let variants = list("anyOf").filter(|it| it["type"] != "null");
                let reasons = variants.map(|it| self.reason(it.as_object()?, depth));
                reasons.collect::<Option<Vec<_>>>()?.first().copied()
            })
    }
}
