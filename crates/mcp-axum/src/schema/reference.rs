//! Follows and rewrites `$ref`s, which are JSON pointers in the fragment of a URI.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Node, rewrite};

/// `None` for a reference to another document.
fn pointer(reference: &Value) -> Option<Cow<'_, str>> {
    let fragment = reference.as_str()?.strip_prefix('#')?;
    Some(percent_decode_str(fragment).decode_utf8_lossy())
}

/// The name of the definition that a `$ref` leads into, and the pointer from there.
fn split_at_definition(reference: &Value) -> Option<(String, String)> {
    let pointer = pointer(reference)?;
    let inside = pointer.strip_prefix("/$defs/")?;
    let (name, rest) = inside.split_at(inside.find('/').unwrap_or(inside.len()));
    Some((name.replace("~1", "/").replace("~0", "~"), rest.to_owned()))
}

/// What the value of a `$ref` names in `document`.
pub(crate) fn target<'a>(reference: &Value, document: &'a Value) -> Option<&'a Value> {
    document.pointer(&pointer(reference)?)
}

/// As [`target`], where the `$defs` are not yet part of a document.
pub(crate) fn target_in<'a>(reference: &Value, definitions: &'a Node) -> Option<&'a Value> {
    let (name, rest) = split_at_definition(reference)?;
    definitions.get(&name)?.pointer(&rest)
}

/// `None` unless the `$ref` names a whole definition.
pub(super) fn definition_name(reference: &Value) -> Option<String> {
    let (name, rest) = split_at_definition(reference)?;
    rest.is_empty().then_some(name)
}

/// The value of each `$ref` in `schema`.
pub(super) fn references(schema: &mut Value) -> Vec<Value> {
    let mut found = Vec::new();
    rewrite(schema, &mut |node| found.extend(node.get("$ref").cloned()));
    found
}

/// Takes the `$defs` out of a root schema.
pub(crate) fn take_definitions(schema: &mut Value) -> Option<Node> {
    match schema.as_object_mut()?.remove("$defs")? {
        Value::Object(definitions) => Some(definitions),
        _ => None,
    }
}

/// If a schema refers to its root, points those references at a copy, the definition `name`. The
/// root can then be changed alone.
pub(crate) fn define_recursive_root(schema: &mut Value, name: &str) {
    let mut is_recursive = false;
    rewrite(schema, &mut |node| {
        if let Some(target) = node.get_mut("$ref").filter(|target| *target == "#") {
            *target = format!("#/$defs/{name}").into();
            is_recursive = true;
        }
    });
    if is_recursive {
        let mut root = schema.clone();
        take_definitions(&mut root);
        schema["$defs"][name] = root;
    }
}

/// Removes the definitions that nothing refers to any longer.
pub(crate) fn drop_unused_definitions(schema: &mut Value) {
    let Some(mut unused) = take_definitions(schema) else {
        return;
    };
    let mut waiting = references(schema);
    while let Some(reference) = waiting.pop() {
        if let Some((name, _)) = split_at_definition(&reference)
            && let Some(mut definition) = unused.remove(&name)
        {
            waiting.extend(references(&mut definition));
            schema["$defs"][name] = definition;
        }
    }
}
