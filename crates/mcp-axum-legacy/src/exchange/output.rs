//! What serving a request produces, for either transport to deliver.

use axum::response::Response;
use bytes::Bytes;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use mcp_axum::Error;
use mcp_axum::internal::{error_message, refuse};
use mcp_axum_protocol::on_one_line;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::json;

pub(crate) enum Output {
    /// The request has passed every check that comes before its handler.
    Admitted,
    /// The request is slow or has more to say than its response.
    Streaming,
    /// A notification, or a request to the client.
    Message(String),
    Reply(Reply),
}

impl Output {
    /// Takes its message, if it has one. A reply goes on holding its place in the quotas.
    pub(crate) fn take_json(&mut self) -> Option<String> {
        match self {
            Self::Admitted | Self::Streaming => None,
            Self::Message(json) | Self::Reply(Reply { json, .. }) => Some(std::mem::take(json)),
        }
    }
}

/// The response to a request.
pub(crate) struct Reply {
    /// The request's id, as JSON text.
    pub(crate) id: String,
    json: String,
    /// The status and headers to refuse with, if it is not too late for that.
    refusal: Option<(StatusCode, HeaderMap)>,
    /// What keeps the request's place in the quotas until the reply has gone.
    held: Option<Box<dyn Send>>,
}

impl Reply {
    pub(crate) fn new(id: &str, json: String) -> Self {
        Self {
            id: id.to_owned(),
            json: on_one_line(json),
            refusal: None,
            held: None,
        }
    }

    pub(crate) fn result(id: &RawValue, result: impl Serialize) -> Self {
        let message = json::message().with("id", id).with("result", result);
        Self::new(id.get(), json::text(&message))
    }

    pub(crate) fn error(id: &str, error: &Error) -> Self {
        let reply = Self::new(id, error_message(error, id));
        if !is_refusal(error.status()) {
            return reply;
        }
        let refused = refuse(error, Some(id));
        reply.with_status(refused.status(), refused.headers())
    }

    pub(super) fn with_status(mut self, status: StatusCode, headers: &HeaderMap) -> Self {
        let kept = [WWW_AUTHENTICATE, RETRY_AFTER]
            .into_iter()
            .filter_map(|name| Some((name.clone(), headers.get(name)?.clone())));
        self.refusal = is_refusal(status).then(|| (status, kept.collect()));
        self
    }

    pub(super) fn holding(mut self, place: impl Send + 'static) -> Self {
        self.held = Some(Box::new(place));
        self
    }

    pub(crate) fn is_refusal(&self) -> bool {
        self.refusal.is_some()
    }

    /// One body for several replies, which keeps their places until it has gone.
    pub(crate) fn join(mut replies: Vec<Self>, write: fn(Vec<String>) -> Vec<u8>) -> Bytes {
        let messages = replies
            .iter_mut()
            .map(|reply| std::mem::take(&mut reply.json));
        Bytes::from_owner(Held(write(messages.collect()).into(), replies))
    }

    /// `bytes`, which keep its place until they have gone.
    pub(crate) fn hold_until_sent(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Held(bytes, vec![self]))
    }

    pub(crate) fn into_response(mut self) -> Response {
        let refusal = self.refusal.take();
        let mut response = json::response(Self::join(vec![self], |mut one| one.remove(0).into()));
        if let Some((status, headers)) = refusal {
            *response.status_mut() = status;
            response.headers_mut().extend(headers);
        }
        response
    }
}

struct Held(Bytes, #[expect(dead_code)] Vec<Reply>);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Only challenges and overload keep their status. An older client takes a 404 for the end of its
/// session, and looks for no JSON-RPC error in a 400.
fn is_refusal(status: StatusCode) -> bool {
    matches!(status.as_u16(), 401 | 403 | 429 | 503)
}
