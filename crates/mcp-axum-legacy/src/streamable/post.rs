use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use mcp_axum::Error;
use mcp_axum::internal::{Accepted, refuse, stream_response};
use mcp_axum_protocol::{code, header};

use super::{Route, SESSION_ID, single};
use crate::exchange::{self, Output, Outputs, Reply, Sink};
use crate::incoming::{Fault, Incoming, Posted, Request};
use crate::refusal::{self, Refused};
use crate::session::Session;
use crate::{Revision, json, replay, sse};

impl Route {
    pub(super) async fn post(&self, head: Parts, posted: Posted) -> Result<Response, Refused> {
        let message = match posted {
            Posted::One(message) => message,
            Posted::Batch(entries) => return batch(&self.session(head).await?, entries).await,
        };
        let id = id_of(&message);
        let refuse = |error| Refused::from(refuse(&error, id.as_deref()));
        if let Incoming::Request(request) = &message
            && request.method == "initialize"
        {
            return self.initialize(head, request).await.map_err(refuse);
        }
        let session = self.session(head).await.map_err(refuse)?;
        let (sink, outputs) = Sink::new(Accepted::by(&session.head.headers).stream);
        exchange::accept(&session, message, &sink).await?;
        drop(sink);
        Ok(respond(&session, id.into_iter().collect(), outputs, false).await)
    }

    async fn initialize(&self, head: Parts, request: &Request) -> Result<Response, Error> {
        // A client may name its own revision here, before it learns which are served.
        let is_older =
            |date: &str| Revision::parse(date).is_some_and(|one| one < Revision::V2026_07_28);
        let requested = exchange::requested_revision(request);
        if let Some(date) = single(&head.headers, header::PROTOCOL_VERSION)?
            && !is_older(&date)
        {
            let other = requested.ok().filter(|other| *other != date);
            let asked = other.map(|other| format!("`initialize` asks for `{other:.64}`"));
            return Err(self.unsupported(&date, asked));
        }
        let revision = self.served(&requested?).unwrap_or(self.revisions[0]);
        if self.sessionless {
            let mut session = Session::unstored(&self.server, head, revision);
            let (reply, _) = exchange::greet(&mut session, request).await?;
            return Ok(whole(&session, reply));
        }
        let (id, mut session) = Session::draft(&self.server, head, revision).await;
        let (reply, started) = exchange::initialize(&mut session, request).await?;
        let mut response = whole(&session, reply);
        if started {
            let id = HeaderValue::try_from(id).map_err(Error::internal)?;
            let name: http::HeaderName = SESSION_ID.parse().map_err(Error::internal)?;
            response.headers_mut().insert(name, id);
        }
        Ok(response)
    }
}

fn id_of(message: &Incoming) -> Option<String> {
    match message {
        Incoming::Request(request) => Some(request.id.get().to_owned()),
        _ => None,
    }
}

/// Each entry goes through the core by itself, so each is authorized and counted.
async fn batch(
    session: &Session,
    entries: Vec<Result<Incoming, Fault>>,
) -> Result<Response, Refused> {
    let revision = session.revision();
    if revision != Revision::V2025_03_26 {
        let message = format!("revision {revision} has no batches; send one message in each POST");
        return Err(refusal::invalid(&message).into());
    }
    let (sink, outputs) = Sink::new(Accepted::by(&session.head.headers).stream);
    let mut ids = Vec::new();
    for entry in entries {
        let fault = match entry {
            Ok(message) => {
                ids.extend(id_of(&message));
                let accepted = exchange::accept(session, message, &sink).await;
                accepted.err().map(|error| Fault { id: None, error })
            }
            Err(fault) => Some(fault),
        };
        if let Some(Fault { id, error }) = fault {
            let id = id.as_deref().map_or("null", |id| id.get());
            sink.fail(id, &error);
            ids.push(id.to_owned());
        }
    }
    drop(sink);
    Ok(respond(session, ids, outputs, true).await)
}

/// JSON if the requests with these ids have nothing to say but their responses, or else a stream.
async fn respond(
    session: &Session,
    ids: Vec<String>,
    mut outputs: Outputs,
    is_batch: bool,
) -> Response {
    if ids.is_empty() {
        return StatusCode::ACCEPTED.into_response();
    }
    let mut replies = Vec::new();
    while let Some(output) = outputs.recv().await {
        match output {
            Output::Admitted => {}
            Output::Reply(reply) => replies.push(reply),
            Output::Streaming | Output::Message(_) => {
                let early = replies.into_iter().map(Output::Reply).chain([output]);
                if session.is_unstored {
                    return unlogged(session, early.collect(), outputs);
                }
                return replay::respond(session, ids, early.collect(), outputs).await;
            }
        }
    }
    if replies.is_empty() {
        return cancelled(session, &ids[0]);
    }
    if is_batch {
        return whole_batch(session, replies);
    }
    whole(session, replies.remove(0))
}

/// A stream that cannot be resumed, so its events have no ids.
fn unlogged(session: &Session, early: Vec<Output>, outputs: Outputs) -> Response {
    let outputs = stream::iter(early).chain(sse::received(outputs));
    let events = outputs.filter_map(async |mut output| {
        let event = sse::message(None, &output.take_json()?);
        Some(match output {
            Output::Reply(reply) => reply.hold_until_sent(event),
            _ => event,
        })
    });
    sse::respond(session, sse::COMMENT.into(), events)
}

fn whole(session: &Session, reply: Reply) -> Response {
    if reply.is_refusal() || Accepted::by(&session.head.headers).json {
        return reply.into_response();
    }
    stream_response(Reply::join(vec![reply], events).into())
}

fn whole_batch(session: &Session, replies: Vec<Reply>) -> Response {
    match Accepted::by(&session.head.headers).json {
        true => json::response(Reply::join(replies, |all| {
            format!("[{}]", all.join(",")).into()
        })),
        false => stream_response(Reply::join(replies, events).into()),
    }
}

fn events(messages: Vec<String>) -> Vec<u8> {
    messages
        .iter()
        .flat_map(|json| sse::message(None, json))
        .collect()
}

/// A cancelled request gets no response, which only a stream can express.
fn cancelled(session: &Session, id: &str) -> Response {
    if Accepted::by(&session.head.headers).stream {
        return stream_response(sse::COMMENT.into());
    }
    Reply::error(id, &Error::rpc(code::INTERNAL_ERROR, "cancelled")).into_response()
}
