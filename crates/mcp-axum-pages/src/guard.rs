//! Keeps a page to the person who has it open.

use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::HeaderValue;
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, ORIGIN, PRAGMA};
use http::header::{REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use http::request::Parts;
use mcp_axum::{Envelope, Principal};
use serde_json::Value;

pub(crate) const FOR_A_PERSON: &str =
    "This page is for a person in a browser. An agent cannot use it.";

/// Checks each request for a page, before the app is asked who is logged in.
///
/// A form must also hold a secret of its user's, for browsers that do not say where it came from.
#[derive(Debug, Clone)]
pub struct Guard {
    origin: String,
    resource: String,
}

impl Guard {
    /// For pages at `origin`, beside the MCP endpoint whose tokens have the audience `resource`.
    pub fn new(origin: impl Into<String>, resource: impl Into<String>) -> Self {
        Self {
            origin: origin.into(),
            resource: resource.into(),
        }
    }

    /// Refuses an agent, and a form that another site sent. The error is a sentence for the page.
    pub fn check(&self, request: &Parts) -> Result<(), &'static str> {
        self.refuse_agent(request)?;
        let is_from_here = match request.headers.get("sec-fetch-site") {
            Some(site) => site == "same-origin",
            None => (request.headers.get(ORIGIN)).is_none_or(|origin| *origin == *self.origin),
        };
        match request.method.is_safe() || is_from_here {
            true => Ok(()),
            false => Err("The form was sent from another site."),
        }
    }

    /// Refuses a tool's call into the app's routes, and a token for the endpoint, either of which the
    /// app's login might take for its user.
    pub fn refuse_agent(&self, request: &Parts) -> Result<(), &'static str> {
        let verified = (request.extensions.get::<Principal>()).and_then(|who| who.claims().ok());
        let sent = request.headers.get_all(AUTHORIZATION).into_iter();
        let mut claims = verified
            .into_iter()
            .chain(sent.filter_map(unverified_claims));
        let is_for_endpoint = |claims: Value| match &claims["aud"] {
            Value::Array(all) => all.iter().any(|one| *one == *self.resource),
            one => *one == *self.resource,
        };
        match request.extensions.get::<Envelope>().is_some() || claims.any(is_for_endpoint) {
            true => Err(FOR_A_PERSON),
            false => Ok(()),
        }
    }
}

/// They serve only to refuse, so the signature does not matter.
fn unverified_claims(header: &HeaderValue) -> Option<Value> {
    let payload = header.as_bytes().split(|byte| *byte == b'.').nth(1)?;
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
}

/// Forbids framing and caching, and keeps the page's address from other sites. Give it to
/// `axum::middleware::map_response`.
pub async fn protect(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        (PRAGMA, "no-cache"),
        // With `no-referrer`, a browser would not tell the origin of our own form.
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    const NO_FRAMES: &str = "frame-ancestors 'none'";
    let forbids_frames = |policy: &HeaderValue| policy.as_bytes().ends_with(NO_FRAMES.as_bytes());
    if !headers
        .get(CONTENT_SECURITY_POLICY)
        .is_some_and(forbids_frames)
    {
        headers.append(CONTENT_SECURITY_POLICY, HeaderValue::from_static(NO_FRAMES));
    }
    response
}
