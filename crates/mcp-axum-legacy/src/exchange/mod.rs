//! Serves the messages of a session, whichever transport brought them.

mod call;
mod handshake;
mod output;
mod questions;
mod session_methods;
mod subscribe;

use std::borrow::Cow;
use std::pin::pin;
use std::task::Poll;

use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::host::{Message, SignalWatch};
use serde_json::Value;
use tracing::Instrument;

use self::call::Call;
pub(crate) use self::handshake::{initialize, requested_revision};
pub(crate) use self::output::{Output, Outputs, Reply, Sink};
use self::questions::Questions;
use crate::incoming::{self, Incoming};
use crate::refusal;
use crate::session::{Busy, Session, Signal};

/// One request of a session, from its start to its reply.
pub(crate) struct Exchange {
    session: Session,
    /// As JSON text.
    id: String,
    /// Whether the client can be sent anything before the response.
    streams: bool,
    stop: Stop,
    busy: Option<Busy>,
}

/// How far a request got before it first had something to send.
pub(crate) enum Started {
    Ended(Reply),
    Cancelled,
    /// It has notifications or questions, or is slow.
    Running(Box<Call>),
}

/// The signals that a request was cancelled, and that its session has ended.
struct Stop(Option<[SignalWatch; 2]>);

impl Stop {
    /// The output of `work`, or `None` for a request that was cancelled.
    async fn run_until_stopped<T>(
        &mut self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Option<Result<T, Error>> {
        let Some([cancelled, ended]) = &mut self.0 else {
            return Some(work.await);
        };
        tokio::select! {
            biased;
            () = cancelled.signalled() => None,
            () = ended.signalled() => Some(Err(refusal::no_session())),
            result = work => Some(result),
        }
    }
}

impl Exchange {
    /// It sees a cancellation from now on, as one later in the same batch.
    pub(crate) fn new(session: Session, id: &str, streams: bool) -> Self {
        // With no session, an id could be that of any of the caller's clients.
        let signals = (session.is_stored()).then(|| {
            [Signal::Cancelled(&canonical(id)), Signal::Ended].map(|it| session.watch(it))
        });
        Self {
            stop: Stop(signals),
            busy: session.busy(),
            id: id.to_owned(),
            session,
            streams,
        }
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) async fn start(&mut self, head: Box<Parts>, message: Message) -> Started {
        let session = &self.session;
        let starting = async {
            match session_methods::handles(session, message.method()) {
                true => Box::pin(session_methods::serve(session, head, message))
                    .await
                    .map(Started::Ended),
                false => Ok(Call::start(session, &self.id, head, message, self.streams).await),
            }
        };
        match self.stop.run_until_stopped(starting).await {
            Some(Ok(started)) => started,
            Some(Err(error)) => Started::Ended(Reply::error(&self.id, &error)),
            None => Started::Cancelled,
        }
    }

    /// Sends the rest of the request's output to `sink`.
    pub(crate) async fn finish(mut self, started: Started, sink: Sink) {
        let reply = match started {
            Started::Ended(reply) => Some(reply),
            Started::Cancelled => None,
            Started::Running(call) => {
                let mut questions = Questions::new(&self.session, &sink);
                let finishing = call.finish(&self.session, &self.id, &sink, &mut questions);
                let result = self.stop.run_until_stopped(finishing).await;
                questions.withdraw().await;
                result.map(|result| result.unwrap_or_else(|error| Reply::error(&self.id, &error)))
            }
        };
        drop(self.busy);
        if let Some(reply) = reply {
            sink.send(Output::Reply(self.id, reply)).await;
        }
    }

    async fn run(mut self, head: Box<Parts>, message: Message, sink: Sink) {
        let is_call = !session_methods::handles(&self.session, message.method());
        let started = {
            let mut starting = pin!(self.start(head, message));
            // The core makes its checks in its first poll.
            match std::future::poll_fn(|cx| Poll::Ready(starting.as_mut().poll(cx))).await {
                Poll::Ready(started) => started,
                Poll::Pending => {
                    if is_call {
                        sink.send(Output::Admitted).await;
                    }
                    starting.await
                }
            }
        };
        self.finish(started, sink).await;
    }
}

/// Acts on one of several messages that share `sink`. A request runs as a task of its own.
pub(crate) async fn accept(
    session: &Session,
    head: &Parts,
    incoming: Incoming,
    sink: &Sink,
) -> Result<(), Error> {
    match incoming {
        Incoming::Message(message) if message.id().is_some() => {
            let id = message.id().unwrap_or("null");
            let exchange = Exchange::new(session.clone(), id, sink.streams());
            tokio::spawn(
                exchange
                    .run(Box::new(head.clone()), message, sink.clone())
                    .in_current_span(),
            );
            Ok(())
        }
        other => handle_notification(session, other).await,
    }
}

/// Acts on a notification, or on the client's answer to a question.
pub(crate) async fn handle_notification(
    session: &Session,
    incoming: Incoming,
) -> Result<(), Error> {
    if !session.is_stored() {
        return Ok(());
    }
    session.server.admit_notification(session.name())?;
    match incoming {
        Incoming::Answer(answer) => questions::deliver(session, &answer).await?,
        Incoming::Message(message) if message.method() == "notifications/cancelled" => {
            if let Some(id) = incoming::params(&message).raw("requestId") {
                session.signal(Signal::Cancelled(&canonical(id))).await?;
            }
        }
        Incoming::Message(_) => {}
    }
    Ok(())
}

/// An id with none of the escapes that a client may write it with.
fn canonical(id: &str) -> Cow<'_, str> {
    let parsed = id
        .contains('\\')
        .then(|| serde_json::from_str::<Value>(id).ok());
    parsed
        .flatten()
        .map_or(id.into(), |id| id.to_string().into())
}
