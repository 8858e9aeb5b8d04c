//! What a request must say about its method and media types.

use axum::response::Response;
use http::header::{ACCEPT, ALLOW};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use mcp_axum_protocol::code;
use mime::Mime;

use crate::error::Error;
use crate::layers::{Header, Sent};
use crate::telemetry;
use crate::wire::SERVED;

/// The reply that refuses the request, if one does.
pub fn refusal(method: &Method, headers: &HeaderMap) -> Option<Response> {
    let error = check(method, &Sent::of(headers)).err()?;
    let mut response = telemetry::refuse(&error, None);
    if method != Method::POST {
        response
            .headers_mut()
            .insert(ALLOW, HeaderValue::from_static("POST"));
    }
    Some(response)
}

pub(crate) fn check(method: &Method, sent: &Sent<'_>) -> Result<Accepted, Error> {
    let refuse = |status, message: &str| {
        Err(Error::refusal(
            "malformed",
            status,
            code::INVALID_REQUEST,
            message,
        ))
    };
    if method != Method::POST {
        let message = format!("this endpoint serves revision {SERVED}, which uses POST only");
        return refuse(StatusCode::METHOD_NOT_ALLOWED, &message);
    }
    if !sent.first(Header::ContentType).is_some_and(is_json) {
        return refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Content-Type must be application/json, in UTF-8",
        );
    }
    if sent
        .first(Header::ContentEncoding)
        .is_some_and(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
    {
        return refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Content-Encoding is not supported; send the body uncompressed",
        );
    }
    match Accepted::starting_with(sent.first(Header::Accept), sent.map) {
        Accepted {
            json: false,
            stream: false,
        } => refuse(
            StatusCode::NOT_ACCEPTABLE,
            "Accept must allow application/json or text/event-stream",
        ),
        accepted => Ok(accepted),
    }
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
