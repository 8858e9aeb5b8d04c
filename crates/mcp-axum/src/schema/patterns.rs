//! Moves the patterns that model APIs refuse into descriptions. They are still enforced.

use mcp_axum_protocol::portability::{has_refused_pattern, is_portable_pattern};
use serde_json::Value;

use super::{Node, describe, rewrite, subschemas};

/// The result accepts all that `schema` does.
pub(crate) fn describe_refused_patterns(schema: &mut Value) {
    let Value::Object(node) = schema else { return };
    // Under these keywords, a schema that accepts more would make the whole accept less.
    for keywords in [&["not"][..], &["if", "then", "else"]] {
        if node.get_mut(keywords[0]).is_some_and(holds_refused_pattern) {
            let rule: Value = keywords
                .iter()
                .filter_map(|it| node.remove_entry(*it))
                .collect();
            describe(node, &format!("Must also fit the schema `{rule}`."));
        }
    }
    let mut branches = node
        .get_mut("oneOf")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    if branches.any(holds_refused_pattern)
        && let Some(branches) = node.remove("oneOf")
    {
        node.entry("anyOf").or_insert(branches);
    }
    if has_refused_pattern(node) {
        describe_own(node);
    }
    for child in node
        .iter_mut()
        .flat_map(|(keyword, value)| subschemas(keyword, value))
    {
        describe_refused_patterns(child);
    }
}

fn holds_refused_pattern(schema: &mut Value) -> bool {
    let mut found = false;
    rewrite(schema, &mut |node| found |= has_refused_pattern(node));
    found
}

fn describe_own(node: &mut Node) {
    if let Some(Value::String(pattern)) = node.get("pattern")
        && !is_portable_pattern(pattern)
    {
        let line = format!("Must match the regular expression `{pattern}`.");
        node.remove("pattern");
        describe(node, &line);
    }
    if has_refused_pattern(node)
        && let Some(Value::Object(all)) = node.remove("patternProperties")
    {
        node.remove("unevaluatedProperties");
        node.insert("additionalProperties".to_owned(), true.into());
        for (pattern, schema) in all {
            let line =
                format!("A member whose name matches `{pattern}` must fit the schema `{schema}`.");
            describe(node, &line);
        }
    }
}
