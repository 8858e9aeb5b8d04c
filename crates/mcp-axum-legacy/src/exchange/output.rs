//! What serving a request produces, for either transport to deliver.

use axum::response::Response;
use bytes::Bytes;
use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::host::{self, Message, Permit, RequiredAccess, refuse};
use mcp_axum_protocol::on_one_line;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::json;

pub(crate) enum Output {
    /// The request has passed every check that comes before its handler.
    Admitted,
    /// The request is slow or has more to say than its response. Reading what follows takes this.
    Streaming(RequiredAccess),
    /// Notifications, or requests to the client.
    Messages(Vec<String>),
    /// With its request's id, as JSON text.
    Reply(String, Reply),
}

impl Output {
    /// Takes its messages. A reply goes on counting against the quotas.
    pub(crate) fn take_json(&mut self) -> Vec<String> {
        match self {
            Self::Admitted | Self::Streaming(_) => Vec::new(),
            Self::Messages(messages) => std::mem::take(messages),
            Self::Reply(_, reply) => vec![reply.take_json()],
        }
    }
}

pub(crate) type Outputs = mpsc::Receiver<Output>;

/// Where the requests of one POST put their outputs.
#[derive(Clone)]
pub(crate) struct Sink {
    sender: mpsc::Sender<Output>,
    streams: bool,
}

impl Sink {
    pub(crate) fn new(streams: bool) -> (Self, Outputs) {
        let (sender, outputs) = mpsc::channel(4);
        (Self { sender, streams }, outputs)
    }

    /// Whether the client can be sent anything before a response.
    pub(super) fn streams(&self) -> bool {
        self.streams
    }

    /// Says whether anything is left to deliver it.
    pub(super) async fn send(&self, output: Output) -> bool {
        self.sender.send(output).await.is_ok()
    }

    /// Answers an entry of a batch that could not be served.
    pub(crate) fn fail(&self, id: &str, error: &Error) {
        let reply = Reply::Own(error.to_message(Some(id)), None);
        let (sink, output) = (self.clone(), Output::Reply(id.to_owned(), reply));
        tokio::spawn(async move { sink.send(output).await });
    }
}

/// The response to a request.
pub(crate) enum Reply {
    Result(host::Response),
    /// JSON text that this crate wrote, and what counts its request against the quotas.
    Own(String, #[expect(dead_code)] Option<Permit>),
    /// An error, and the HTTP response that gives it with its status if it is not too late for that.
    Refusal(String, Box<Response>),
}

impl From<host::Response> for Reply {
    fn from(response: host::Response) -> Self {
        Self::Result(response)
    }
}

impl Reply {
    pub(crate) fn result(request: &Message, result: impl Serialize) -> Self {
        let (id, result) = (request.id().unwrap_or("null"), json::text(&result));
        let json = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
        Self::Own(on_one_line(json), None)
    }

    /// For an error of this crate's own, which is counted here.
    pub(crate) fn error(id: &str, error: &Error) -> Self {
        let refused = is_refusal(error.status()).then(|| refuse(error, Some(id)));
        // It has already been charged to the rate limit.
        let uncharged = refused.map(|mut response| {
            response.extensions_mut().clear();
            response
        });
        Self::failed(id, error, uncharged)
    }

    pub(super) fn of_endpoint(id: &str, error: &Error) -> Self {
        let response = is_refusal(error.status()).then(|| error.to_response(Some(id)));
        Self::failed(id, error, response.filter(|it| is_refusal(it.status())))
    }

    fn failed(id: &str, error: &Error, refusal: Option<Response>) -> Self {
        let json = error.to_message(Some(id));
        match refusal {
            Some(response) => Self::Refusal(json, Box::new(response)),
            None => Self::Own(json, None),
        }
    }

    pub(super) fn holding(mut self, permit: Permit) -> Self {
        Self::Own(self.take_json(), Some(permit))
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Refusal(..))
    }

    pub(crate) fn required_access(&self) -> Option<RequiredAccess> {
        match self {
            Self::Result(response) => Some(response.required_access()),
            _ => None,
        }
    }

    fn take_json(&mut self) -> String {
        match self {
            Self::Result(response) => response.take_text(),
            Self::Own(json, _) | Self::Refusal(json, _) => std::mem::take(json),
        }
    }

    /// One body for several replies, which count against the quotas until it has gone.
    pub(crate) fn join(mut replies: Vec<Self>, write: fn(Vec<String>) -> Bytes) -> Bytes {
        let messages = replies.iter_mut().map(Self::take_json).collect();
        Bytes::from_owner(Held(write(messages), replies))
    }

    /// `bytes`, during whose sending its request still counts against the quotas.
    pub(crate) fn hold_until_sent(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Held(bytes, vec![self]))
    }

    pub(crate) fn into_response(self) -> Response {
        match self {
            Self::Result(response) => response.into_http(),
            Self::Refusal(_, response) => *response,
            own => json::response(Self::join(vec![own], |mut one| one.remove(0).into())),
        }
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
