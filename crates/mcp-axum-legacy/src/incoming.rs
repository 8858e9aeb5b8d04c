//! The messages in the body of a POST.

use axum::body::Body;
use bytes::Bytes;
use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::internal::{media_refusal, over_limit, refuse};
use mcp_axum_protocol::{Message, code, meta, nests_deeper_than};
use serde_json::value::RawValue;

use crate::json::Object;
use crate::refusal::{self, Refused};
use crate::server::Server;

pub(crate) enum Posted {
    One(Incoming),
    Batch(Vec<Result<Incoming, Fault>>),
}

pub(crate) enum Incoming {
    Request(Request),
    Notification {
        method: String,
        params: Object,
    },
    /// The client's response to a request from the server.
    Answer(Object),
}

pub(crate) struct Request {
    pub(crate) id: Box<RawValue>,
    pub(crate) method: String,
    pub(crate) params: Object,
}

/// Why a message is not valid, and its id if that could be read.
pub(crate) struct Fault {
    pub(crate) id: Option<Box<RawValue>>,
    pub(crate) error: Error,
}

/// The body, which the body limit has already put in memory.
pub(crate) async fn read(headers: &http::HeaderMap, body: Body) -> Result<Bytes, Refused> {
    if let Some(response) = media_refusal(&http::Method::POST, headers) {
        return Err(response.into());
    }
    let body = axum::body::to_bytes(body, usize::MAX).await;
    Ok(body.map_err(Error::internal)?)
}

impl Posted {
    pub(crate) fn parse(server: &Server, body: &[u8]) -> Result<Self, Refused> {
        server.endpoint.check_weight(body)?;
        let depth = server.endpoint.json_depth();
        if nests_deeper_than(body, depth) {
            return Err(over_limit(StatusCode::BAD_REQUEST, "json_depth", depth).into());
        }
        if !body.trim_ascii_start().starts_with(b"[") {
            return Incoming::parse(body).map(Self::One).map_err(|fault| {
                refuse(&fault.error, fault.id.as_deref().map(RawValue::get)).into()
            });
        }
        let entries: Vec<&RawValue> = serde_json::from_slice(body).map_err(|error| {
            refusal::malformed(code::PARSE_ERROR, &format!("the body is not JSON: {error}"))
        })?;
        let limit = server.limits.batch_size;
        if entries.len() > limit {
            return Err(over_limit(StatusCode::BAD_REQUEST, "batch_size", limit).into());
        }
        if entries.is_empty() {
            return Err(refusal::invalid("the batch is empty").into());
        }
        let entries = entries.iter().map(|entry| entry.get().as_bytes());
        Ok(Self::Batch(entries.map(Incoming::parse).collect()))
    }

    /// The revision in `_meta`, where only 2026-07-28 and later put one.
    pub(crate) fn revision_in_body(&self) -> Option<String> {
        let params = match self {
            Self::One(Incoming::Request(Request { params, .. }))
            | Self::One(Incoming::Notification { params, .. }) => params,
            _ => return None,
        };
        params.get::<Object>("_meta")?.get(meta::PROTOCOL_VERSION)
    }
}

impl Incoming {
    fn parse(json: &[u8]) -> Result<Self, Fault> {
        let members: Object = serde_json::from_slice(json).unwrap_or_default();
        if !members.has("method") && (members.has("result") || members.has("error")) {
            return Ok(Self::Answer(members));
        }
        let message = Message::parse(json).map_err(|fault| Fault {
            id: fault.id.map(ToOwned::to_owned),
            error: refusal::malformed(fault.code, &fault.message),
        })?;
        let method = message.method.into_owned();
        let params = members.get("params").unwrap_or_default();
        Ok(match message.id.map(ToOwned::to_owned) {
            Some(id) => Self::Request(Request { id, method, params }),
            None => Self::Notification { method, params },
        })
    }
}
