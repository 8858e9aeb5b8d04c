//! The mark that replaces a credential in a route's reply, and room for it in an output schema.

use serde_json::{Value, json};

use super::{Node, rewrite};

/// It has no character that JSON escapes.
pub(crate) const WITHHELD: &str = "[credential withheld]";

/// Whether a schema says that its value must not be shown.
pub(crate) fn is_secret(schema: &Node) -> bool {
    schema
        .get("writeOnly")
        .is_some_and(|flag| *flag == true || flag == "true")
        || schema.get("format").is_some_and(|name| name == "password")
}

/// Lets the mark stand wherever it could replace a value, since clients check results too.
pub(crate) fn allow_withheld(schema: &mut Value) {
    let mark = || json!({"type": "string", "pattern": r"\[credential withheld\]"});
    if let Some(root) = schema.as_object_mut() {
        root.remove("writeOnly");
    }
    rewrite(schema, &mut |node| {
        // An output schema leaves `writeOnly` fields out, so their marks count as further fields.
        for keyword in ["additionalProperties", "unevaluatedProperties"] {
            if node.contains_key("properties")
                && let Some(further) = node.get_mut(keyword)
            {
                match further {
                    Value::Bool(false) => *further = mark(),
                    Value::Object(_) => *further = json!({"anyOf": [further.take(), mark()]}),
                    _ => {}
                }
            }
        }
        if is_secret(node) || restricts_text(node) {
            let description = node.remove_entry("description");
            let either = json!([std::mem::take(node), mark()]);
            node.extend(description);
            node.insert("anyOf".to_owned(), either);
        }
    });
}

/// Whether it could accept a text with a credential in it, and refuse the same with the mark.
fn restricts_text(node: &Node) -> bool {
    const NEVER_SECRET: [&str; 8] = [
        "date",
        "date-time",
        "time",
        "duration",
        "int32",
        "int64",
        "float",
        "double",
    ];
    let format = node.get("format").and_then(Value::as_str);
    let keywords = ["pattern", "minLength", "maxLength"];
    keywords.iter().any(|keyword| node.contains_key(*keyword))
        || format.is_some_and(|name| !NEVER_SECRET.contains(&name))
}
