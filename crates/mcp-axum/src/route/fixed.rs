//! Values that come from the caller's principal, and that no argument may set.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::parameter::{Parameter, Place};
use super::schema_walk::inline;
use super::values::{FixedValues, invalid};
use crate::auth::Principal;
use crate::error::Error;
use crate::schema::{self, is_same_name, properties};

pub(super) type FromCaller = Arc<dyn Fn(Option<&Principal>) -> Option<Value> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Fixed {
    pub(super) name: String,
    pub(super) value: FromCaller,
    /// Whether a field of this name inside another is fixed too.
    pub(super) covers_nested: bool,
    /// Whether it is a mistake if the route has no such field.
    pub(super) must_exist: bool,
}

impl Fixed {
    pub(super) fn matches(&self, name: &str) -> bool {
        // As in `filter[tenant_id]` and `order.tenant_id`.
        let innermost = || name.rsplit(['[', ']', '.']).find(|part| !part.is_empty());
        is_same_name(&self.name, name)
            || (self.covers_nested && innermost().is_some_and(|it| is_same_name(&self.name, it)))
    }

    pub(super) fn matches_parameter(&self, parameter: &Parameter) -> bool {
        let unprefixed = parameter
            .name
            .strip_prefix(['x', 'X'])
            .and_then(|it| it.strip_prefix('-'));
        self.matches(&parameter.name)
            || (parameter.place == Place::Header && unprefixed.is_some_and(|it| self.matches(it)))
    }

    /// Takes its fields out of one schema, and gives their names.
    fn remove_from(&self, node: &mut Map<String, Value>) -> Vec<String> {
        if let Some(Value::Array(required)) = node.get_mut("required") {
            required.retain(|name| !name.as_str().is_some_and(|name| self.matches(name)));
        }
        let Some(Value::Object(fields)) = node.get_mut("properties") else {
            return Vec::new();
        };
        let names = fields
            .keys()
            .filter(|name| self.matches(name))
            .cloned()
            .collect();
        fields.retain(|name, _| !self.matches(name));
        names
    }

    /// Takes its top-level fields out of a body's schema and all its variants, and gives their names.
    pub(super) fn hide(&self, schema: &mut Value, definitions: &Map<String, Value>) -> Vec<String> {
        let mut names = self.hide_within(schema, definitions, &mut 100);
        names.sort_unstable();
        names.dedup();
        names
    }

    /// `budget` bounds the references that are followed, since they can form a circle.
    fn hide_within(
        &self,
        schema: &mut Value,
        definitions: &Map<String, Value>,
        budget: &mut u32,
    ) -> Vec<String> {
        let Value::Object(node) = schema else {
            return Vec::new();
        };
        let mut names = self.remove_from(node);
        for keyword in ["allOf", "anyOf", "oneOf"] {
            for variant in node
                .get_mut(keyword)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                names.extend(self.hide_within(variant, definitions, budget));
            }
        }
        if let Some(target) = node
            .get("$ref")
            .and_then(|it| schema::target_in(it, definitions))
        {
            // Where it cannot be told, the field counts as there, and so is fixed.
            let Some(left) = budget.checked_sub(1) else {
                names.push(self.name.clone());
                return names;
            };
            *budget = left;
            let mut copy = target.clone();
            let found = self.hide_within(&mut copy, definitions, budget);
            if !found.is_empty() {
                inline(node, copy);
            }
            names.extend(found);
        }
        names
    }

    /// Takes its fields out of a schema at every depth, and says whether there were any.
    pub(super) fn hide_nested(&self, schema: &mut Value) -> bool {
        let mut found = false;
        if self.covers_nested {
            schema::rewrite(schema, &mut |node| {
                found |= !self.remove_from(node).is_empty()
            });
        }
        found
    }
}

/// Fills in the fixed fields that lie inside arguments, and refuses other values for them.
#[derive(Default)]
pub(super) struct NestedFields {
    pub(super) fixed: Vec<Fixed>,
    /// The arguments whose members become top-level fields or query parameters.
    pub(super) spread: Vec<String>,
    /// The body's top-level fixed fields, whose values replace any that the caller gives.
    pub(super) replaced: Vec<String>,
    /// The arguments that are query parameters.
    pub(super) in_query: Vec<String>,
    /// False where an object that the caller left out would overwrite a stored one.
    pub(super) adds_objects: bool,
    /// The arguments' schema with its fixed fields, if it has any.
    pub(super) schema: Option<Value>,
}

impl NestedFields {
    /// Takes the fixed fields out of the arguments' schema.
    pub(super) fn hide(&mut self, schema: &mut Value) {
        if self.fixed.is_empty() {
            return;
        }
        let mut offered = schema.clone();
        if self
            .fixed
            .iter()
            .filter(|it| it.hide_nested(&mut offered))
            .count()
            > 0
        {
            self.schema = Some(std::mem::replace(schema, offered));
        }
    }

    pub(super) fn apply(
        &self,
        arguments: &mut Value,
        values: &FixedValues<'_>,
    ) -> Result<(), Error> {
        if self.fixed.is_empty() {
            return Ok(());
        }
        for (key, value) in arguments.as_object().into_iter().flatten() {
            self.check(key, value, self.spread.contains(key), values)?;
        }
        let schema = self.schema.as_ref();
        schema.map_or(Ok(()), |schema| {
            self.fill(arguments, vec![schema], 0, values)
        })
    }

    /// An object that takes any member could carry the field, though no schema names it.
    fn check(
        &self,
        key: &str,
        value: &Value,
        is_top: bool,
        values: &FixedValues<'_>,
    ) -> Result<(), Error> {
        for (name, member) in value.as_object().into_iter().flatten() {
            let mut fixed = self.fixed.iter().filter(|it| is_top || it.covers_nested);
            let is_replaced =
                is_top && self.replaced.contains(name) && !self.in_query.iter().any(|it| it == key);
            if !is_replaced
                && fixed
                    .any(|it| it.matches(name) && values.get(&it.value).as_ref() != Some(member))
            {
                return Err(invalid(
                    key,
                    &format!(
                        "cannot hold `{name}`, which is another parameter or field that the server sets"
                    ),
                ));
            }
            self.check(key, member, false, values)?;
        }
        let mut items = value.as_array().into_iter().flatten();
        items.try_for_each(|item| self.check(key, item, false, values))
    }

    fn nested(&self, name: &str) -> Option<&Fixed> {
        self.fixed
            .iter()
            .find(|it| it.covers_nested && it.matches(name))
    }

    /// The schemas, and all that their references and variants add to them.
    fn expand<'a>(&'a self, mut waiting: Vec<&'a Value>) -> Vec<&'a Value> {
        let root = self.schema.as_ref();
        let mut found: Vec<&Value> = Vec::new();
        while let Some(schema) = waiting.pop() {
            if schema.is_object() && !found.iter().any(|known| std::ptr::eq(*known, schema)) {
                found.push(schema);
                waiting.extend(root.and_then(|root| schema::target(&schema["$ref"], root)));
                waiting.extend([&schema["then"], &schema["else"]]);
                let variants =
                    ["allOf", "anyOf", "oneOf"].map(|keyword| schema[keyword].as_array());
                waiting.extend(variants.into_iter().flatten().flatten());
            }
        }
        found
    }

    /// Whether an object that the caller left out is sent all the same, for its fixed field. A
    /// filter that names no tenant would otherwise match them all.
    fn is_added(&self, name: &str, schema: &Value, depth: usize) -> bool {
        let is_parameter = depth == 0 && self.in_query.iter().any(|key| key == name);
        if !(is_parameter || (self.adds_objects && depth < 2)) {
            return false;
        }
        let schemas = self.expand(vec![schema]);
        let is_fixed = |name: &str| self.nested(name).is_some();
        let mut required = schemas
            .iter()
            .filter_map(|it| it["required"].as_array())
            .flatten();
        schemas
            .iter()
            .flat_map(|it| properties(it))
            .any(|(name, _)| is_fixed(name))
            && (is_parameter || required.all(|name| name.as_str().is_some_and(is_fixed)))
    }

    fn fill(
        &self,
        value: &mut Value,
        schemas: Vec<&Value>,
        depth: usize,
        values: &FixedValues<'_>,
    ) -> Result<(), Error> {
        if !(value.is_object() || value.is_array()) {
            return Ok(());
        }
        let schemas = self.expand(schemas);
        for (index, item) in value.as_array_mut().into_iter().flatten().enumerate() {
            let inner = schemas
                .iter()
                .map(|it| it["prefixItems"].get(index).unwrap_or(&it["items"]));
            self.fill(item, inner.collect(), depth + 1, values)?;
        }
        let Value::Object(members) = value else {
            return Ok(());
        };
        for (name, field) in schemas.iter().flat_map(|it| properties(it)) {
            if let Some(fixed) = self.nested(name) {
                members.insert(name.clone(), values.require(name, &fixed.value)?);
            } else if members.get(name).is_none_or(Value::is_null)
                && self.is_added(name, field, depth)
            {
                members.insert(name.clone(), Map::new().into());
            }
        }
        for (name, member) in members
            .iter_mut()
            .filter(|(name, _)| self.nested(name).is_none())
        {
            let inner = schemas.iter().map(|it| {
                it["properties"]
                    .get(name)
                    .unwrap_or(&it["additionalProperties"])
            });
            self.fill(member, inner.collect(), depth + 1, values)?;
        }
        Ok(())
    }
}
