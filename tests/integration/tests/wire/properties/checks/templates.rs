//! URI templates, and the values that are read from URIs.

use mcp_axum::testing::TestClient;
use mcp_axum_protocol::code;
use serde_json::{Value, json};

use crate::support::{builder, client, mirror};

/// RFC 6570 keeps unreserved characters, and percent-encodes all others.
fn encoded(value: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    value.bytes().map(encode).collect()
}

pub(crate) fn notes() -> TestClient {
    client(mirror(
        "t://notes/{id}{/parts*}{;at}{?lang,page}{&more}{#part}",
    ))
}

/// The handler of [`notes`] gets the values that were expanded. `id` must not be empty.
pub(crate) async fn check_expansion(
    client: &TestClient,
    id: &str,
    parts: &[String],
    optional: [Option<String>; 5],
) {
    let mut uri = format!("t://notes/{}", encoded(id));
    let mut expected = json!({"id": id});
    if !parts.is_empty() {
        uri.extend(parts.iter().map(|part| format!("/{}", encoded(part))));
        expected["parts"] = json!(parts);
    }
    for (name, value) in ["at", "lang", "page", "more", "part"]
        .into_iter()
        .zip(optional)
    {
        let Some(value) = value else { continue };
        let start = match name {
            "at" if value.is_empty() => ";at".to_owned(),
            "at" => ";at=".to_owned(),
            "part" => "#".to_owned(),
            "lang" | "page" if !uri.contains('?') => format!("?{name}="),
            _ => format!("&{name}="),
        };
        uri.extend([start, encoded(&value)]);
        expected[name] = value.into();
    }
    assert_eq!(
        client.read(&uri).await.text().parse::<Value>().unwrap(),
        expected,
        "{uri}"
    );
}

/// A template is refused, or any URI can be tried against it without a fault. Gives
/// whether each matched, or nothing for a template that was refused.
pub(crate) async fn check_template(template: &str, uris: &[String]) -> Vec<bool> {
    let mut matched = Vec::new();
    let Ok(mcp) = builder().build(mirror(template)) else {
        return matched;
    };
    for uri in uris {
        let reply = TestClient::new(&mcp).read(uri).await;
        let message = reply.message();
        assert!(message["result"].is_object() || message["error"]["code"] == code::INVALID_PARAMS);
        matched.push(message["result"].is_object());
    }
    matched
}
