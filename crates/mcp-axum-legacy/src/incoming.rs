//! The messages in the body of a POST.

use bytes::Bytes;
use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::host::{Message, refuse};
use mcp_axum_protocol::code;
use serde_json::value::RawValue;

use crate::json::Object;
use crate::refusal::{self, Refused};
use crate::server::Server;

pub(crate) enum Posted {
    One(Incoming),
    Batch(Vec<Result<Incoming, Fault>>),
}

pub(crate) enum Incoming {
    /// A request or a notification.
    Message(Message),
    /// The client's response to a request from the server.
    Answer(Object),
}

/// Why a message is not valid, and its id if that could be read.
pub(crate) struct Fault {
    pub(crate) id: Option<String>,
    pub(crate) error: Error,
}

impl Posted {
    pub(crate) fn parse(server: &Server, body: &Bytes) -> Result<Self, Refused> {
        if !body.trim_ascii_start().starts_with(b"[") {
            let one = Incoming::parse(server, body).map(Self::One);
            return one.map_err(|fault| refuse(&fault.error, fault.id.as_deref()).into());
        }
        server.host.check_json(body)?;
        let entries: Vec<&RawValue> = serde_json::from_slice(body).map_err(|error| {
            refusal::malformed(code::PARSE_ERROR, &format!("the body is not JSON: {error}"))
        })?;
        let limit = server.limits.batch_size;
        if entries.len() > limit {
            return Err(Error::over_limit(StatusCode::BAD_REQUEST, "batch_size", limit).into());
        }
        if entries.is_empty() {
            return Err(refusal::invalid("the batch is empty").into());
        }
        let entries = entries.iter().map(|it| body.slice_ref(it.get().as_bytes()));
        Ok(Self::Batch(
            entries
                .map(|entry| Incoming::parse(server, &entry))
                .collect(),
        ))
    }
}

impl Incoming {
    fn parse(server: &Server, json: &Bytes) -> Result<Self, Fault> {
        let malformed = match server.host.read(json) {
            Ok(message) => return Ok(Self::Message(message)),
            Err(malformed) => malformed,
        };
        (server.host.check_json(json)).map_err(|error| Fault { id: None, error })?;
        let members: Object = serde_json::from_slice(json).unwrap_or_default();
        if !members.has("method") && (members.has("result") || members.has("error")) {
            return Ok(Self::Answer(members));
        }
        Err(Fault {
            id: malformed.id,
            error: malformed.error,
        })
    }

    /// Its id as JSON text, if it is a request.
    pub(crate) fn request_id(&self) -> Option<&str> {
        match self {
            Self::Message(message) => message.id(),
            Self::Answer(_) => None,
        }
    }
}

/// The parameters of a message that this crate answers itself.
pub(crate) fn params(message: &Message) -> Object {
    Object::parse(message.raw_params()).unwrap_or_default()
}
