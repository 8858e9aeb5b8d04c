//! Rewrites a schema so that it keeps the rules of [`mcp_axum_protocol::portability`].
//!
//! The result is only advertised. It accepts all that the original does, and sometimes more.

use mcp_axum_protocol::portability::{holds_large_number, nesting};
use serde_json::{Value, json};

use super::{ANNOTATIONS, Node, describe_refused_patterns, distinct, one_or_many, rewrite};

pub(super) fn make_portable(schema: &mut Value) {
    describe_refused_patterns(schema);
    rewrite(schema, &mut |node| {
        node.retain(|keyword, value| nesting(keyword).is_some() || !holds_large_number(value));
        if let Some(only) = node.remove("const") {
            node.insert("enum".to_owned(), json!([only]));
        }
        join_choices(node);
        type_enum(node);
        add_items(node);
        split_type_list(node);
    });
}

/// An enum with documented variants has a branch for each. They become one `enum`, and their
/// comments go into its description.
fn join_choices(node: &mut Node) {
    const PLAIN: [&str; 5] = ["type", "enum", "title", "description", "deprecated"];
    let keyword = if node.contains_key("oneOf") {
        "oneOf"
    } else {
        "anyOf"
    };
    let Some(Value::Array(branches)) = node.get(keyword).filter(|_| !node.contains_key("enum"))
    else {
        return;
    };
    let (mut values, mut notes) = (Vec::new(), Vec::new());
    for branch in branches {
        let mut keywords = branch.as_object().into_iter().flat_map(Node::keys);
        let is_plain = keywords.all(|keyword| PLAIN.contains(&keyword.as_str()));
        let Some(choices) = branch["enum"].as_array().filter(|_| is_plain) else {
            return;
        };
        values.extend(choices.iter().cloned());
        let said = ["title", "description"].map(|note| branch[note].as_str());
        let said: Vec<_> = said.into_iter().flatten().collect();
        if !said.is_empty() {
            let names: Vec<_> = choices.iter().map(Value::to_string).collect();
            notes.push(format!("- {}: {}", names.join(", "), said.join(". ")));
        }
    }
    if !notes.is_empty() {
        let own = node.get("description").and_then(Value::as_str);
        let lines: Vec<_> = own.map(str::to_owned).into_iter().chain(notes).collect();
        node.insert("description".to_owned(), lines.join("\n").into());
    }
    node.remove(keyword);
    node.insert("enum".to_owned(), values.into());
}

fn type_enum(node: &mut Node) {
    if let Some(Value::Array(values)) = node.get("enum") {
        let types = distinct(values.iter().map(|value| json!(type_of(value))));
        node.entry("type").or_insert(types.into());
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A client that does not know `prefixItems` reads `items` as the schema of every item.
fn add_items(node: &mut Node) {
    let mut types = node.get("type").into_iter().flat_map(one_or_many);
    let is_array = types.any(|kind| kind == "array");
    if !is_array || node.get("items").is_some_and(Value::is_object) {
        return;
    }
    let prefix = node.get("prefixItems").and_then(Value::as_array);
    let mut prefix = prefix.cloned().unwrap_or_default();
    if node.get("items") == Some(&Value::Bool(false)) {
        node.entry("maxItems").or_insert(prefix.len().into());
    }
    let most = node.get("maxItems").and_then(Value::as_u64);
    let is_fixed = most.is_some_and(|most| most <= prefix.len() as u64);
    // A copy of a tuple in a tuple would double at each level of nesting.
    let mut is_nested = false;
    for item in &mut prefix {
        rewrite(item, &mut |inner| {
            is_nested |= inner.contains_key("prefixItems")
        });
    }
    let items = match distinct(prefix).as_slice() {
        _ if is_nested => json!({}),
        [only] if is_fixed => only.clone(),
        several @ [_, _, ..] if is_fixed => json!({"anyOf": several}),
        _ => json!({}),
    };
    node.insert("items".to_owned(), items);
}

/// Some clients read `type` as one string only.
pub(super) fn split_type_list(node: &mut Node) {
    let Some(Value::Array(types)) = node.get("type").cloned() else {
        return;
    };
    if let [only] = types.as_slice() {
        node.insert("type".to_owned(), only.clone());
    } else if types.is_empty() || node.contains_key("anyOf") || would_repeat_schemas(node, &types) {
        node.remove("type");
    } else {
        let shared = ANNOTATIONS.into_iter().chain(["$defs"]);
        let shared: Node = shared.filter_map(|key| node.remove_entry(key)).collect();
        let branches = types.iter().map(|kind| branch(node, kind)).collect();
        *node = shared;
        node.insert("anyOf".to_owned(), branches);
    }
}

/// The only type whose values the schemas under `keyword` are for.
fn type_ruled_by(keyword: &str) -> Option<&'static str> {
    match keyword {
        "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains" => {
            Some("array")
        }
        "properties"
        | "patternProperties"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "dependentSchemas" => Some("object"),
        _ => None,
    }
}

/// A schema that is copied into two branches would double at each level of nesting.
fn would_repeat_schemas(node: &Node, types: &[Value]) -> bool {
    types.iter().filter(|kind| *kind != "null").count() > 1
        && node
            .keys()
            .any(|it| nesting(it).is_some() && type_ruled_by(it).is_none())
}

fn branch(node: &Node, kind: &Value) -> Value {
    let mut branch = if kind == "null" {
        json!({})
    } else {
        let applies = |keyword: &str| type_ruled_by(keyword).is_none_or(|ruled| kind == ruled);
        let own = node.iter().filter(|(keyword, _)| applies(keyword));
        own.map(|(keyword, value)| (keyword.clone(), value.clone()))
            .collect()
    };
    if let Some(Value::Array(values)) = branch.get_mut("enum") {
        values.retain(|value| {
            kind == type_of(value) || (value.is_number() && (kind == "number" || kind == "integer"))
        });
    }
    branch["type"] = kind.clone();
    branch
}
