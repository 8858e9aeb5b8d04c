//! Keeps a page to the person who has it open.

use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::HeaderValue;
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, PRAGMA};
use http::header::{REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use http::request::Parts;
use mcp_axum::{Envelope, Principal};
use serde_json::Value;

const FOR_A_PERSON: &str = "This page is for a person in a browser. An agent cannot use it.";

/// Checks each request for a page, before the app is asked who is logged in.
///
/// It checks no secret in a form. Add one of your own, for browsers that do not say where a form came from.
#[derive(Debug, Clone)]
pub struct Guard {
    origin: Option<String>,
    resource: String,
    refuses_tokens: bool,
}

impl Guard {
    /// For pages at `origin`, beside the MCP endpoint whose tokens have the audience `resource`.
    pub fn new(origin: impl Into<String>, resource: impl Into<String>) -> Self {
        Self {
            origin: Some(origin.into()),
            ..Self::for_any_host(resource)
        }
    }

    /// For pages that do not know their address. A form must come from the host that it is sent to.
    pub fn for_any_host(resource: impl Into<String>) -> Self {
        Self {
            origin: None,
            resource: resource.into(),
            refuses_tokens: false,
        }
    }

    /// Also refuses every `Authorization` but `Basic`. An opaque token may be an agent's, and a
    /// browser that opens a link sends none.
    #[must_use]
    pub fn refusing_tokens(mut self) -> Self {
        self.refuses_tokens = true;
        self
    }

    /// Refuses an agent, and a form that another site sent. The error is a sentence for the page.
    pub fn check(&self, request: &Parts) -> Result<(), &'static str> {
        self.refuse_agent(request)?;
        const FORGED: &str = "The form was sent from another site.";
        const FORGED_OR_PROXIED: &str = "The form was sent from another site, or a proxy has replaced the `Host` header. Use HTTPS, or have the proxy pass `Host` on.";
        let (site, sender) = (
            request.headers.get("sec-fetch-site"),
            request.headers.get(ORIGIN),
        );
        match (site, sender, &self.origin) {
            _ if request.method.is_safe() => Ok(()),
            (Some(site), ..) if site != "same-origin" => Err(FORGED),
            // Over plain HTTP, a browser says only this of where a form came from.
            (None, Some(sender), Some(origin)) if sender != origin => Err(FORGED),
            (None, Some(sender), None) if !is_own_host(sender, request) => Err(FORGED_OR_PROXIED),
            _ => Ok(()),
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
        let has_token = || request.headers.get_all(AUTHORIZATION).iter().any(is_token);
        match request.extensions.get::<Envelope>().is_some()
            || claims.any(is_for_endpoint)
            || (self.refuses_tokens && has_token())
        {
            true => Err(FOR_A_PERSON),
            false => Ok(()),
        }
    }
}

fn is_token(header: &HeaderValue) -> bool {
    let scheme = header.as_bytes().get(..6);
    !scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"basic "))
}

/// Another site's form can set none of these headers.
fn is_own_host(origin: &HeaderValue, request: &Parts) -> bool {
    let origin = origin.to_str().unwrap_or_default();
    let Some((_, sender)) = origin.split_once("://") else {
        return false;
    };
    let headers = [HOST.as_str(), "x-forwarded-host"].into_iter();
    let hosts = headers.filter_map(|name| request.headers.get(name)?.to_str().ok());
    let mut hosts = hosts.chain(request.uri.authority().map(|it| it.as_str()));
    hosts.any(|host| host.eq_ignore_ascii_case(sender))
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
