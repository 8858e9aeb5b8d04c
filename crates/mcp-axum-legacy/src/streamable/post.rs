use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::host::{Accepted, Message, refuse, stream_response};
use mcp_axum_protocol::code;
use tracing::Instrument;

use super::{Route, SESSION_ID, VERSION, single};
use crate::exchange::{self, Exchange, Output, Outputs, Reply, Sink, Started};
use crate::incoming::{self, Fault, Incoming, Posted};
use crate::refusal::{self, Refused};
use crate::session::Session;
use crate::{Revision, json, replay, sse};

impl Route {
    pub(super) async fn post(
        &self,
        head: Box<Parts>,
        named: Option<Revision>,
        posted: Posted,
        accepted: Accepted,
    ) -> Result<Response, Refused> {
        let request = match posted {
            Posted::One(Incoming::Message(message)) if message.id().is_some() => message,
            other => return Box::pin(self.post_other(head, other, accepted)).await,
        };
        let refuse = |error| Refused::from(refuse(&error, request.id()));
        if request.method() == "initialize" {
            return Box::pin(self.initialize(head, &request, accepted))
                .await
                .map_err(refuse);
        }
        let session = self.session(&head, named).await.map_err(refuse)?;
        let mut exchange = Exchange::new(session, request.id().unwrap_or("null"), accepted.stream);
        Ok(match exchange.start(head, request).await {
            Started::Ended(reply) => whole(reply, accepted),
            Started::Cancelled => cancelled(exchange.id(), accepted),
            running => {
                let (session, ids) = (exchange.session().clone(), vec![exchange.id().to_owned()]);
                let (sink, outputs) = Sink::new(accepted.stream);
                tokio::spawn(Box::pin(exchange.finish(running, sink)).in_current_span());
                Box::pin(respond(&session, ids, outputs, false, accepted)).await
            }
        })
    }

    /// Anything but one request.
    async fn post_other(
        &self,
        head: Box<Parts>,
        posted: Posted,
        accepted: Accepted,
    ) -> Result<Response, Refused> {
        let session = self.session(&head, self.named_in(&head)).await?;
        match posted {
            Posted::Batch(entries) => batch(&session, head, entries, accepted).await,
            Posted::One(note) => {
                exchange::handle_notification(&session, note).await?;
                Ok(StatusCode::ACCEPTED.into_response())
            }
        }
    }

    async fn initialize(
        &self,
        head: Box<Parts>,
        request: &Message,
        accepted: Accepted,
    ) -> Result<Response, Error> {
        // A client may name its own revision here, before it learns which are served.
        let is_older =
            |date: &str| Revision::parse(date).is_some_and(|one| one < Revision::V2026_07_28);
        let requested = exchange::requested_revision(&incoming::params(request));
        if let Some(date) = single(&head.headers, VERSION)?
            && !is_older(&date)
        {
            let other = requested.ok().filter(|other| *other != date);
            let asked = other.map(|other| format!("`initialize` asks for `{other:.64}`"));
            return Err(self.unsupported(&date, asked));
        }
        let revision = self.served(&requested?).unwrap_or(self.revisions[0]);
        if let Some(mut session) = self.unstored(&head, Some(revision)) {
            let (reply, _) = exchange::initialize(&mut session, head, request).await?;
            return Ok(whole(reply, accepted));
        }
        let (id, mut session) = Session::draft(&self.server, head.extensions.get(), revision).await;
        let (reply, is_accepted) = exchange::initialize(&mut session, head, request).await?;
        if !is_accepted {
            return Ok(whole(reply, accepted));
        }
        session.start().await?;
        Ok(([(SESSION_ID.0, id)], whole(reply, accepted)).into_response())
    }
}

/// Each entry is a message of its own, so each is authorized and counted.
async fn batch(
    session: &Session,
    head: Box<Parts>,
    entries: Vec<Result<Incoming, Fault>>,
    accepted: Accepted,
) -> Result<Response, Refused> {
    let revision = session.revision();
    if revision != Revision::V2025_03_26 {
        let message = format!("revision {revision} has no batches; send one message in each POST");
        return Err(refusal::invalid(&message).into());
    }
    let (sink, outputs) = Sink::new(accepted.stream);
    let mut ids = Vec::new();
    for entry in entries {
        let fault = match entry {
            Ok(message) => {
                ids.extend(message.request_id().map(str::to_owned));
                let accepted = exchange::accept(session, &head, message, &sink).await;
                accepted.err().map(|error| Fault { id: None, error })
            }
            Err(fault) => Some(fault),
        };
        if let Some(Fault { id, error }) = fault {
            let id = id.unwrap_or_else(|| "null".to_owned());
            sink.fail(&id, &error);
            ids.push(id);
        }
    }
    drop(sink);
    Ok(respond(session, ids, outputs, true, accepted).await)
}

/// JSON if the requests with these ids have nothing to say but their responses, or else a stream.
async fn respond(
    session: &Session,
    ids: Vec<String>,
    mut outputs: Outputs,
    is_batch: bool,
    accepted: Accepted,
) -> Response {
    if ids.is_empty() {
        return StatusCode::ACCEPTED.into_response();
    }
    let mut early = Vec::new();
    while let Some(output) = outputs.recv().await {
        let needs_stream = matches!(output, Output::Streaming(_) | Output::Messages(_));
        early.push(output);
        if needs_stream && accepted.stream {
            return match session.is_stored() {
                true => replay::respond(session, ids, early, outputs).await,
                false => unlogged(session, early, outputs),
            };
        }
    }
    let replies = early.into_iter().filter_map(|output| match output {
        Output::Reply(_, reply) => Some(reply),
        _ => None,
    });
    let mut replies: Vec<_> = replies.collect();
    match (replies.is_empty(), is_batch, accepted.json) {
        (true, ..) => cancelled(&ids[0], accepted),
        (false, false, _) => whole(replies.remove(0), accepted),
        (false, true, true) => json::response(Reply::join(replies, |all| {
            format!("[{}]", all.join(",")).into()
        })),
        (false, true, false) => stream_response(Reply::join(replies, events).into()),
    }
}

/// A stream that cannot be resumed, so its events have no ids.
fn unlogged(session: &Session, early: Vec<Output>, outputs: Outputs) -> Response {
    let outputs = stream::iter(early).chain(sse::received(outputs));
    let events = outputs.filter_map(async |mut output| {
        let event = Some(sse::unnumbered(&output.take_json())).filter(|it| !it.is_empty())?;
        Some(match output {
            Output::Reply(_, reply) => reply.hold_until_sent(event),
            _ => event,
        })
    });
    sse::respond(session, sse::COMMENT.into(), events)
}

fn whole(reply: Reply, accepted: Accepted) -> Response {
    if reply.is_refusal() || accepted.json {
        return reply.into_response();
    }
    stream_response(Reply::join(vec![reply], events).into())
}

fn events(messages: Vec<String>) -> Bytes {
    sse::unnumbered(&messages)
}

/// A cancelled request gets no response, which only a stream can express.
fn cancelled(id: &str, accepted: Accepted) -> Response {
    if accepted.stream {
        return stream_response(sse::COMMENT.into());
    }
    Reply::error(id, &Error::rpc(code::INTERNAL_ERROR, "cancelled")).into_response()
}
