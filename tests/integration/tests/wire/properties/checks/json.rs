//! The many ways to write a JSON value, and the depth check.

use mcp_axum_protocol::nests_deeper_than;
use serde_json::Value;

/// A JSON string with every character escaped.
pub(crate) fn escaped(text: &str) -> String {
    let units: String = text
        .encode_utf16()
        .map(|unit| format!("\\u{unit:04x}"))
        .collect();
    format!("\"{units}\"")
}

/// The same value with members reversed, spaces added, text escaped and small integers as floats.
pub(crate) fn respelled(value: &Value) -> String {
    match value {
        Value::String(text) => escaped(text),
        Value::Number(number) if number.as_i64().is_some_and(|n| n.unsigned_abs() < 1000) => {
            format!("{number}.0e0")
        }
        Value::Array(items) => format!(
            "[ {} ]",
            items.iter().map(respelled).collect::<Vec<_>>().join(" ,\n")
        ),
        Value::Object(members) => {
            let member = |(key, value): (&String, &Value)| {
                format!("{} : {}", escaped(key), respelled(value))
            };
            format!(
                "{{\t{} }}",
                members
                    .iter()
                    .rev()
                    .map(member)
                    .collect::<Vec<_>>()
                    .join(",")
            )
        }
        other => other.to_string(),
    }
}

/// `value` with each whole number as an integer, which is how JSON Schema compares them.
pub(crate) fn meaning(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap();
            // Adding zero turns `-0` into `0`.
            let whole = format!("{:.0}", float + 0.0).parse::<Value>().unwrap();
            let fits = float.fract() == 0.0 && !whole.is_f64() && whole != i64::MIN;
            if fits { whole } else { value.clone() }
        }
        Value::Array(items) => items.iter().map(meaning).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| (key.clone(), meaning(value)))
            .collect(),
        other => other.clone(),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Says whether the value passes the limit.
pub(crate) fn check_depth(value: &Value, limit: usize) -> bool {
    for text in [value.to_string(), respelled(value)] {
        assert_eq!(
            nests_deeper_than(text.as_bytes(), limit),
            depth(value) > limit
        );
    }
    depth(value) > limit
}
