//! Which value of a `discriminator`'s field stands for which schema.

use std::ptr;

use serde_json::Value;

use crate::node::Node;

pub(super) struct Discriminator<'d> {
    /// The name of the field that says which subtype a value is.
    pub(super) tag: &'d str,
    node: Node<'d>,
}

impl<'d> Discriminator<'d> {
    pub(super) fn of(schema: &Node<'d>) -> Option<Self> {
        let node = schema.get("discriminator")?;
        // Swagger 2.0 had the name alone.
        let tag = node.text("propertyName").or(node.value.as_str())?;
        Some(Self { tag, node })
    }

    /// The schema of a value whose tag is absent or unknown.
    pub(super) fn fallback(&self) -> Option<Node<'d>> {
        self.schema(&self.node.value["defaultMapping"])
    }

    /// A mapping names a schema by a pointer or by its name. `None` if the document lacks it.
    fn schema(&self, named: &Value) -> Option<Node<'d>> {
        let named = named.as_str()?;
        self.node
            .pointed_at(named)
            .or_else(|| self.node.at("/components/schemas")?.get(named))
    }

    pub(super) fn mapping(&self) -> Vec<(&'d str, Option<Node<'d>>)> {
        let entries = self.node.value["mapping"].as_object().into_iter().flatten();
        entries
            .map(|(value, named)| (value.as_str(), self.schema(named)))
            .collect()
    }
}

pub(super) fn is_same(one: &Node<'_>, other: &Node<'_>) -> bool {
    ptr::eq(one.value, other.value)
}

pub(super) fn mapped_to(mapping: &[(&str, Option<Node<'_>>)], schema: &Node<'_>) -> Vec<Value> {
    let own = mapping
        .iter()
        .filter(|(_, to)| to.as_ref().is_some_and(|to| is_same(to, schema)));
    own.map(|(value, _)| Value::from(*value)).collect()
}

/// With no mapping, a schema's tag is its name, if that is among the values that are `allowed`.
pub(super) fn name_as_tag(schema: &Node<'_>, allowed: &[Value]) -> Option<Value> {
    let said = schema
        .text("x-discriminator-value")
        .or(schema.text("x-ms-discriminator-value"));
    let name = said.or(schema.place.strip_prefix("/components/schemas/"))?;
    let letters = |text: &str| text.replace(['_', '-', ' '], "").to_lowercase();
    match allowed {
        [] => Some(name.into()),
        _ => allowed
            .iter()
            .find(|it| it.as_str().is_some_and(|it| letters(it) == letters(name)))
            .cloned(),
    }
}
