//! `multipart/form-data` (RFC 7578).

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value};

use super::body::{self, Body};
use super::parameter;
use crate::error::Error;
use crate::schema::one_or_many;
use crate::util::{digest, hex};

/// As browsers write a name: what could end its quotes is encoded, and the rest is left in UTF-8.
fn quoted(name: &str) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b'"').add(b'\\');
    let pieces = name
        .split_inclusive(|_| true)
        .map(|piece| match piece.is_ascii() {
            true => utf8_percent_encode(piece, UNSAFE).to_string(),
            false => piece.to_owned(),
        });
    format!("\"{}\"", pieces.collect::<String>())
}

/// The media type and the bytes.
pub(super) fn write<'a>(
    body: &Body,
    fields: &Map<String, Value>,
    file_name: impl Fn(&str) -> Option<&'a str>,
) -> Result<(String, Vec<u8>), Error> {
    // Random, so that no value can hold it.
    let boundary = hex::encode(digest::random::<16>());
    let mut bytes = Vec::new();
    for (name, field) in fields {
        let is_file = body::is_bytes(&body.schema["properties"][name]);
        for value in one_or_many(field).iter().filter(|value| !value.is_null()) {
            let mut head = format!(
                "--{boundary}\r\nContent-Disposition: form-data; name={}",
                quoted(name)
            );
            let (content, usual_type) = if is_file {
                head += &format!("; filename={}", quoted(file_name(name).unwrap_or(name)));
                (body::bytes(name, value)?, Some("application/octet-stream"))
            } else {
                let is_json = value.is_object() || value.is_array();
                (
                    parameter::text(value).into_owned().into_bytes(),
                    is_json.then_some("application/json"),
                )
            };
            if let Some(media_type) = body.type_of_part(name).or(usual_type) {
                head += &format!("\r\nContent-Type: {media_type}");
            }
            for piece in [head.as_bytes(), b"\r\n\r\n", &content, b"\r\n"] {
                bytes.extend_from_slice(piece);
            }
        }
    }
    bytes.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), bytes))
}
