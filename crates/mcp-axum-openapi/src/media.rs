//! Media types, and how a schema says that it is of bytes.

use serde_json::Value;

use crate::schema::Schema;

/// From the best for a model to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Json,
    OtherJson,
    Form,
    Multipart,
    /// `*/*`, which Spring writes for what it does not know.
    Any,
    Text,
    Bytes,
}

pub(crate) fn kind(media_type: &str) -> Kind {
    let essence = media_type.split(';').next().unwrap_or_default();
    match essence.trim().to_ascii_lowercase().as_str() {
        "application/json" => Kind::Json,
        "application/x-www-form-urlencoded" => Kind::Form,
        "multipart/form-data" => Kind::Multipart,
        "*/*" | "application/*" => Kind::Any,
        other if other.ends_with("+json") || other.ends_with("/json") => Kind::OtherJson,
        other if other.starts_with("text/") => Kind::Text,
        other => match other.rsplit(['/', '+', '-']).next() {
            Some("xml" | "jsonpath" | "yaml" | "ndjson" | "jsonl" | "graphql" | "sql" | "jwt") => {
                Kind::Text
            }
            _ => Kind::Bytes,
        },
    }
}

pub(crate) fn is_json(media_type: &str) -> bool {
    kind(media_type) <= Kind::OtherJson
}

/// Whether raw bytes travel. With `format: byte` or `contentEncoding: base64`, text does.
pub(crate) fn is_bytes(schema: &Schema) -> bool {
    let text = |keyword| schema.get(keyword).and_then(Value::as_str);
    match (text("contentEncoding"), text("contentMediaType")) {
        (Some(encoding), _) => encoding == "binary",
        _ if text("format") == Some("binary") => true,
        (None, media_type) => media_type.is_some_and(|it| kind(it) >= Kind::Any),
    }
}

/// The schema of base64 that is decoded on its way out.
pub(crate) fn as_bytes(schema: &Schema) -> Schema {
    let mut bytes = as_string(schema);
    bytes.insert("contentEncoding".to_owned(), "base64".into());
    bytes
}

pub(crate) fn as_string(schema: &Schema) -> Schema {
    let mut string = Schema::from_iter([("type".to_owned(), "string".into())]);
    for note in ["description", "contentMediaType"] {
        string.extend(schema.get(note).map(|it| (note.to_owned(), it.clone())));
    }
    string
}
