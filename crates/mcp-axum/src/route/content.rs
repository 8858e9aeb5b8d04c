//! From the body and headers of a route's success to what the model reads.

use std::borrow::Cow;

use http::header::{CONTENT_LOCATION, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::response::Parts;
use http::{HeaderMap, HeaderName, StatusCode};
use mcp_axum_protocol::{Content, ResourceContents, ToolResult, escape_line_breaks};

use super::body::{essence, is_json};
use super::paging;
use super::withhold::Redactor;
use crate::call::Call;

pub(super) fn media_type(head: &Parts) -> Cow<'_, str> {
    essence(
        head.headers
            .get(CONTENT_TYPE)
            .and_then(|it| str::from_utf8(it.as_bytes()).ok())
            .unwrap_or_default(),
    )
}

/// The body comes first, and then what the status and the headers add.
pub(super) fn result(
    head: &Parts,
    media_type: Cow<'_, str>,
    bytes: Vec<u8>,
    redactor: &Redactor<'_>,
    call: &Call,
) -> ToolResult {
    let is_accepted = head.status == StatusCode::ACCEPTED;
    let mut result = match bytes.is_empty() {
        true if is_accepted => ToolResult::default(),
        true => ToolResult::text(match header(&head.headers, LOCATION) {
            Some(location) => format!("Done. It is at {}", redactor.text(&location)),
            None => "Done.".to_owned(),
        }),
        false if is_json(&media_type) => content(media_type, minified(bytes), call),
        false => content(media_type, bytes, call),
    };
    if is_accepted {
        result
            .content
            .push(Content::text(accepted(&head.headers, redactor)));
    }
    result
        .content
        .extend(paging::note(&head.headers, redactor).map(Content::text));
    result
}

#[inline(never)]
fn accepted(headers: &HeaderMap, redactor: &Redactor<'_>) -> String {
    let mut text = "The work was accepted, and is not finished yet.".to_owned();
    for name in [
        LOCATION,
        CONTENT_LOCATION,
        HeaderName::from_static("operation-location"),
        RETRY_AFTER,
    ] {
        if let Some(value) = header(headers, name.clone()) {
            text += &format!("\n{name}: {}", redactor.text(&value));
        }
    }
    text
}

/// The type under which model APIs take an image, if they do. They refuse one that its bytes belie.
fn image_type(declared: &str, bytes: &[u8]) -> Option<&'static str> {
    let subtype = match bytes {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xff, 0xd8, 0xff, ..] => "jpeg",
        [b'G', b'I', b'F', b'8', ..] => "gif",
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => "webp",
        // BMP, TIFF and an icon; AVIF and HEIC; SVG or a page.
        [b'B', b'M', ..]
        | [b'I', b'I', b'*', 0, ..]
        | [b'M', b'M', 0, b'*', ..]
        | [0, 0, 1, 0, ..] => return None,
        _ if bytes.get(4..8) == Some(b"ftyp") || bytes.trim_ascii_start().starts_with(b"<") => {
            return None;
        }
        _ => declared,
    };
    match subtype {
        "png" => Some("image/png"),
        "jpeg" | "jpg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

/// JSON with no white space around it and no line break in it. Structured content is sent so, and
/// an older client gets it as a second text unless the first is the same.
fn minified(mut json: Vec<u8>) -> Vec<u8> {
    let has_layout =
        json.trim_ascii().len() < json.len() || memchr::memchr2(b'\n', b'\r', &json).is_some();
    if has_layout && serde_json::from_slice::<serde::de::IgnoredAny>(&json).is_ok() {
        let (mut in_string, mut is_escaped) = (false, false);
        json.retain(|&byte| {
            in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            in_string || !byte.is_ascii_whitespace()
        });
    }
    escape_line_breaks(&json).unwrap_or(json)
}

pub(super) fn header(headers: &HeaderMap, name: HeaderName) -> Option<Cow<'_, str>> {
    Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()))
}

pub(super) fn is_text(media_type: &str) -> bool {
    let endings = [
        "json",
        "jsonl",
        "/xml",
        "+xml",
        "yaml",
        "urlencoded",
        "csv",
        "javascript",
        "/sql",
        "/toml",
        "/graphql",
    ];
    endings.iter().any(|ending| media_type.ends_with(ending))
        || media_type.is_empty()
        || media_type.starts_with("text/")
}

#[inline(never)]
fn content(media_type: Cow<'_, str>, bytes: Vec<u8>, call: &Call) -> ToolResult {
    let bytes = match is_text(&media_type) {
        true => match String::from_utf8(bytes) {
            Ok(text) if is_json(&media_type) => {
                let json = serde_json::from_str(&text).ok();
                let mut result = ToolResult::text(text);
                result.structured_content = json;
                return result;
            }
            Ok(text) => return ToolResult::text(text),
            Err(error) => error.into_bytes(),
        },
        false => bytes,
    };
    let tool = call.envelope.name().unwrap_or_default();
    if let Some(image) = media_type
        .strip_prefix("image/")
        .and_then(|it| image_type(it, &bytes))
    {
        return ToolResult::new([Content::image(bytes, image)]);
    }
    ToolResult::new([match media_type.split('/').next() {
        Some("audio") => Content::audio(bytes, media_type),
        Some("") => Content::resource(format!("reply:///{tool}"), ResourceContents::blob(bytes)),
        _ => Content::resource(
            format!("reply:///{tool}"),
            ResourceContents::blob(bytes).mime_type(media_type),
        ),
    }])
}
