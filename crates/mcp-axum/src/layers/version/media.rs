//! What a request must say about its method and media types.

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use mcp_axum_protocol::code;
use mime::Mime;

use super::headers::{Headers, Media};
use crate::config::ReplyMode;
use crate::error::Error;
use crate::wire::SERVED;

fn refusal(status: StatusCode, message: impl Into<String>) -> Error {
    Error::refusal("malformed", status, code::INVALID_REQUEST, message)
}

pub(super) fn check(method: &Method, headers: &Headers<'_>) -> Result<(), Error> {
    if method != Method::POST {
        let message = format!("this endpoint serves revision {SERVED}, which uses POST only");
        return Err(refusal(StatusCode::METHOD_NOT_ALLOWED, message));
    }
    Accepted::checked(headers.media, headers.map).map(drop)
}

fn is_json(value: &HeaderValue) -> bool {
    let is_utf8 = |charset: mime::Name<'_>| charset == mime::UTF_8 || charset == "utf8";
    value == "application/json"
        || value.to_str().ok().and_then(parse).is_some_and(|media| {
            media.essence_str() == "application/json"
                && media.get_param(mime::CHARSET).is_none_or(is_utf8)
        })
}

/// `mime` refuses the spaces that HTTP allows around `;`.
fn parse(text: &str) -> Option<Mime> {
    text.split(';')
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(";")
        .parse()
        .ok()
}

/// The reply formats that a request's `Accept` allows.
#[derive(Debug, Clone, Copy)]
pub struct Accepted {
    /// `application/json`.
    pub json: bool,
    /// `text/event-stream`.
    pub stream: bool,
}

impl Accepted {
    /// Reads the `Accept` of a POST. It refuses one whose body is not plain JSON, or that accepts
    /// neither format.
    pub fn by_post(headers: &HeaderMap) -> Result<Self, Error> {
        Self::checked(Media::of(headers), headers)
    }

    fn checked(media: Media<'_>, headers: &HeaderMap) -> Result<Self, Error> {
        let unsupported = |message| Err(refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        if !media.content_type.is_some_and(is_json) {
            return unsupported("Content-Type must be application/json, in UTF-8");
        }
        let is_plain = |coding: &HeaderValue| coding.as_bytes().eq_ignore_ascii_case(b"identity");
        if !media.content_encoding.is_none_or(is_plain) {
            return unsupported("Content-Encoding is not supported; send the body uncompressed");
        }
        let accepted = Self::starting_with(media.accept, headers);
        if !accepted.json && !accepted.stream {
            let message = "Accept must allow application/json or text/event-stream";
            return Err(refusal(StatusCode::NOT_ACCEPTABLE, message));
        }
        Ok(accepted)
    }

    /// The endpoint's `mode`, unless the client accepts only one format.
    pub fn choose(self, mode: ReplyMode) -> ReplyMode {
        match (self.json, self.stream) {
            (_, false) => ReplyMode::Json,
            (false, true) => ReplyMode::Stream,
            (true, true) => mode,
        }
    }

    /// Reads `Accept`.
    pub fn by(headers: &HeaderMap) -> Self {
        Self::starting_with(headers.get(ACCEPT), headers)
    }

    fn starting_with(first: Option<&HeaderValue>, headers: &HeaderMap) -> Self {
        // What nearly every client sends. No further line can take these two back.
        if first.is_none_or(|line| {
            line == "application/json, text/event-stream"
                || line == "text/event-stream, application/json"
        }) {
            return Self {
                json: true,
                stream: true,
            };
        }
        let mut values = headers
            .get_all(ACCEPT)
            .into_iter()
            .map(HeaderValue::as_bytes);
        match (values.next(), values.next()) {
            (Some(b"*/*"), None) => Self {
                json: true,
                stream: true,
            },
            (Some(b"application/json"), None) => Self {
                json: true,
                stream: false,
            },
            _ => Self {
                json: accepts(headers, &mime::APPLICATION_JSON),
                stream: accepts(headers, &mime::TEXT_EVENT_STREAM),
            },
        }
    }
}

/// The most specific range that covers `wanted` decides, by whether its weight is zero.
fn accepts(headers: &HeaderMap, wanted: &Mime) -> bool {
    let values = headers.get_all(ACCEPT);
    let mut ranges = values
        .iter()
        .flat_map(|value| value.to_str().unwrap_or("?").split(','))
        .filter(|range| !range.trim().is_empty())
        .peekable();
    if ranges.peek().is_none() {
        return true;
    }
    let covering = ranges.filter_map(parse).filter_map(|range| {
        let specificity = match (range.type_(), range.subtype()) {
            (mime::STAR, mime::STAR) => 0,
            (kind, mime::STAR) if kind == wanted.type_() => 1,
            _ if range.essence_str() == wanted.essence_str() => 2,
            _ => return None,
        };
        Some((
            specificity,
            range
                .get_param("q")
                .is_none_or(|weight| weight.as_str().parse() != Ok(0.0)),
        ))
    });
    covering.max().is_some_and(|(_, accepted)| accepted)
}
