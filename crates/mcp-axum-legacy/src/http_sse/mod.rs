//! The transport of 2024-11-05: one stream for everything that the server says, and a second URL
//! for everything that the client says. The session lasts as long as the stream.

mod queue;
mod stream;

use std::sync::Arc;

use axum::extract::OriginalUri;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Method, StatusCode};
use mcp_axum::Principal;
use mcp_axum::host::{Accepted, Transport, detach_on_drop};
use tokio::sync::oneshot;

use self::stream::Streams;
use crate::exchange::{self, Output, Outputs, Sink};
use crate::incoming::Posted;
use crate::refusal::{self, Refused, into_response};
use crate::server::Server;
use crate::session::Session;
use crate::settings::routed;
use crate::{Revision, name, sse};

const REVISION: Revision = Revision::V2024_11_05;

/// The URL of the stream, or with `takes_messages` the other one.
pub(crate) struct Route {
    server: Arc<Server>,
    streams: Arc<Streams>,
    stream_path: String,
    message_path: String,
    takes_messages: bool,
}

impl Transport for Route {
    fn serve(
        self: Arc<Self>,
        head: Box<Parts>,
        body: Bytes,
    ) -> Result<BoxFuture<'static, Response>, Box<Parts>> {
        Ok(detach_on_drop(async move {
            let response = match (self.takes_messages, &head.method) {
                (false, &Method::GET) => into_response(self.open(head).await),
                (true, &Method::POST) => into_response(self.receive(head, body).await),
                // A client that tries the later transport first falls back on this status.
                (false, _) => {
                    let message = "this URL serves revision 2024-11-05, which starts with a GET";
                    refusal::wrong_method("GET", message)
                }
                (true, _) => {
                    let message = "this URL takes the messages of revision 2024-11-05, by POST";
                    refusal::wrong_method("POST", message)
                }
            };
            self.server.announce_sunset(response)
        }))
    }
}

impl Route {
    /// The route of the stream, and that of the messages.
    pub(crate) fn pair(server: &Arc<Server>, stream_path: &str, message_path: &str) -> [Self; 2] {
        let streams = Arc::new(Streams::default());
        [false, true].map(|takes_messages| Self {
            server: server.clone(),
            streams: streams.clone(),
            stream_path: routed(stream_path),
            message_path: routed(message_path),
            takes_messages,
        })
    }

    async fn open(&self, head: Box<Parts>) -> Result<Response, Refused> {
        if !Accepted::by(&head.headers).stream {
            return Err(refusal::needs_stream().into());
        }
        if let Some(who) = head.extensions.get::<Principal>() {
            self.server.admit_reconnect(&name::owner(Some(who)))?;
        }
        let (id, session) = Session::draft(&self.server, head.extensions.get(), REVISION).await;
        let messages = self
            .streams
            .clone()
            .open(session.clone(), head.clone())
            .await?;

        // With the prefix of any router that the endpoint is nested under.
        let original = head.extensions.get::<OriginalUri>();
        let path = original
            .map_or(&head.uri, |uri| &uri.0)
            .path()
            .trim_end_matches('/');
        let prefix = path.strip_suffix(self.stream_path.trim_end_matches('/'));
        let (prefix, path) = (prefix.unwrap_or_default(), &self.message_path);
        // The client posts to this URL, so it must narrow the tools as the stream's did.
        let narrowing = self.server.host.narrowing(&head.uri);
        let narrowing: String = narrowing.flat_map(|pair| ["&", pair]).collect();
        let first = format!("event: endpoint\ndata: {prefix}{path}?sessionId={id}{narrowing}\n\n");
        let events = sse::received(messages).map(|json| sse::message(None, &json));
        Ok(sse::respond(&session, first.into(), events))
    }

    async fn receive(&self, mut head: Box<Parts>, body: Bytes) -> Result<Response, Refused> {
        // The reply has no body, so it suits any client.
        head.headers.remove(http::header::ACCEPT);
        Accepted::by_post(&head.headers)?;
        let query = head.uri.query().unwrap_or_default();
        let id = query
            .split('&')
            .find_map(|pair| pair.strip_prefix("sessionId="));
        let id = id.map(str::to_owned).ok_or_else(|| {
            refusal::invalid("the URL has no `sessionId`; use that of the `endpoint` event")
        })?;
        let session = Session::find(&self.server, head.extensions.get(), &id, &[REVISION]).await?;
        let Posted::One(message) = Posted::parse(&self.server, &body)? else {
            return Err(refusal::invalid("revision 2024-11-05 has no batches").into());
        };
        if message.request_id().is_some() {
            self.streams.admit(&session).await?;
        }
        let (sink, outputs) = Sink::new(true);
        exchange::accept(&session, &head, message, &sink).await?;
        drop(sink);
        let (refuse, refusal) = oneshot::channel();
        let delivery = deliver(self.streams.clone(), session, outputs, refuse);
        self.streams.spawn_request(delivery);
        Ok(refusal
            .await
            .unwrap_or_else(|_| StatusCode::ACCEPTED.into_response()))
    }
}

/// Sends a request's outputs to the stream, unless the first is a refusal, which answers the POST.
async fn deliver(
    streams: Arc<Streams>,
    session: Session,
    mut outputs: Outputs,
    refuse: oneshot::Sender<Response>,
) {
    let mut ready = match outputs.recv().await {
        Some(Output::Reply(_, reply)) if reply.is_refusal() => {
            // A client that has left needs no refusal.
            let _ = refuse.send(reply.into_response());
            return;
        }
        first => Vec::from_iter(first),
    };
    drop(refuse);
    while !ready.is_empty() {
        let messages = ready.iter_mut().flat_map(Output::take_json).collect();
        if let Err(error) = streams.send(&session, messages).await {
            // The client would otherwise wait for a message that never comes.
            tracing::debug!(%error, "a message could not be delivered; ending its session");
            let _ = session.end().await;
            return;
        }
        ready.clear();
        outputs.recv_many(&mut ready, 16).await;
    }
}
