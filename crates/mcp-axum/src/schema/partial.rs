//! Schemas for values that have lost some of their fields.

use serde_json::Value;

use super::Node;

/// Takes out the rules, other than `required`, that a value may break by losing fields.
pub(crate) fn allow_fewer_fields(node: &mut Node) {
    const RULES: [&str; 8] = [
        "minProperties",
        "dependentRequired",
        "dependentSchemas",
        "uniqueItems",
        "if",
        "then",
        "else",
        "not",
    ];
    node.retain(|keyword, _| !RULES.contains(&keyword.as_str()));
    // What told the choices apart may be gone.
    if let Some(choices @ Value::Array(_)) = node.remove("oneOf") {
        node.entry("anyOf").or_insert(choices);
    }
}
