//! The headers that repeat parts of a tool call under revision 2026-07-28.

use mcp_axum_protocol::header;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

pub(crate) fn tool_headers(name: &str, input_schema: &Value, arguments: &Value) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(header::NAME, encode(name));
    add_parameters(&mut headers, input_schema, arguments);
    headers
}

fn add_parameters(headers: &mut HeaderMap, schema: &Value, arguments: &Value) {
    for (key, argument) in arguments.as_object().into_iter().flatten() {
        let property = &schema["properties"][key];
        add_parameters(headers, property, argument);
        let text = match argument {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => argument.to_string(),
            _ => continue,
        };
        if let Some(suffix) = property["x-mcp-header"].as_str()
            && let Ok(name) = HeaderName::try_from(format!("mcp-param-{suffix}"))
        {
            headers.insert(name, encode(&text));
        }
    }
}

fn encode(text: &str) -> HeaderValue {
    HeaderValue::from_str(&header::encode(text)).expect("visible ASCII")
}
