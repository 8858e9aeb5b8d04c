//! Serves the messages of a session, whichever transport brought them.

mod call;
mod handshake;
mod output;
mod questions;
mod subscribe;

use mcp_axum::internal::error_message;
use mcp_axum::{Error, LogLevel};
use mcp_axum_protocol::code;
use serde_json::Value;
use tokio::sync::mpsc;
use tracing::Instrument;

pub(crate) use self::handshake::{greet, initialize, requested_revision};
pub(crate) use self::output::{Output, Reply};
use self::questions::Questions;
use crate::incoming::{Incoming, Request};
use crate::json::Object;
use crate::session::{Session, Signal};
use crate::{Revision, refusal};

pub(crate) type Outputs = mpsc::Receiver<Output>;

/// Where the requests of one POST put their outputs.
#[derive(Clone)]
pub(crate) struct Sink {
    sender: mpsc::Sender<Output>,
    /// Whether the client can be sent anything before a response.
    streams: bool,
}

impl Sink {
    pub(crate) fn new(streams: bool) -> (Self, Outputs) {
        let (sender, outputs) = mpsc::channel(16);
        (Self { sender, streams }, outputs)
    }

    /// Says whether anything is left to deliver it.
    async fn send(&self, output: Output) -> bool {
        self.sender.send(output).await.is_ok()
    }

    /// Answers an entry of a batch that could not be served.
    pub(crate) fn fail(&self, id: &str, error: &Error) {
        let (sink, reply) = (self.clone(), Reply::new(id, error_message(error, id)));
        tokio::spawn(async move { sink.send(Output::Reply(reply)).await });
    }
}

/// Acts on a message. A request runs as a task of its own, so a disconnect does not cancel it.
pub(crate) async fn accept(session: &Session, message: Incoming, sink: &Sink) -> Result<(), Error> {
    if !matches!(message, Incoming::Request(_)) {
        // With no session, an id could be that of any of the caller's clients.
        if session.is_unstored {
            return Ok(());
        }
        session.server.admit_notification(&session.name)?;
    }
    match message {
        Incoming::Request(request) => {
            tokio::spawn(serve(session.clone(), request, sink.clone()).in_current_span());
        }
        Incoming::Answer(answer) => questions::deliver(session, &answer).await?,
        Incoming::Notification { method, params } if method == "notifications/cancelled" => {
            if let Some(id) = params.raw("requestId") {
                session.signal(Signal::Cancelled(&canonical(id))).await?;
            }
        }
        Incoming::Notification { .. } => {}
    }
    Ok(())
}

/// An id with none of the escapes that a client may write it with.
fn canonical(id: &str) -> String {
    serde_json::from_str::<Value>(id).map_or_else(|_| id.to_owned(), |id| id.to_string())
}

fn serve(session: Session, request: Request, sink: Sink) -> impl Future<Output = ()> {
    // Before the task starts, so that a cancellation later in the same batch is seen.
    let mut cancelled = session.watch(Signal::Cancelled(&canonical(request.id.get())));
    let mut ended = session.watch(Signal::Ended);
    let busy = (!session.is_unstored).then(|| session.server.activity.note(&session.name));
    async move {
        let mut questions = Questions::new(&session, &sink);
        let result = tokio::select! {
            biased;
            () = cancelled.signalled() => None,
            () = ended.signalled() => Some(Err(refusal::no_session())),
            result = dispatch(&session, &request, &sink, &mut questions) => Some(result),
        };
        questions.withdraw().await;
        drop(busy);
        if let Some(result) = result {
            let reply = result.unwrap_or_else(|error| Reply::error(request.id.get(), &error));
            sink.send(Output::Reply(reply)).await;
        }
    }
}

async fn dispatch(
    session: &Session,
    request: &Request,
    sink: &Sink,
    questions: &mut Questions<'_>,
) -> Result<Reply, Error> {
    let admit = || session.server.endpoint.admit_call(session.who());
    let permit = match request.method.as_str() {
        "ping" => admit().await?,
        "initialize" if session.revision() == Revision::V2024_11_05 => {
            return handshake::initialize_late(session, request).await;
        }
        "initialize" => return Err(refusal::invalid("`initialize` cannot be part of a batch")),
        _ if session.state.client.is_none() => {
            return Err(refusal::invalid("send `initialize` first"));
        }
        "logging/setLevel" => {
            let permit = admit().await?;
            set_level(session, &request.params).await?;
            permit
        }
        "resources/subscribe" | "resources/unsubscribe" if session.is_unstored => {
            let message = "this endpoint has no sessions, and so no subscriptions";
            return Err(Error::rpc(code::METHOD_NOT_FOUND, message));
        }
        "resources/subscribe" => return subscribe::subscribe(session, request).await,
        "resources/unsubscribe" => {
            let permit = admit().await?;
            subscribe::unsubscribe(session, request).await?;
            permit
        }
        method if is_foreign(method) => {
            let message = format!(
                "unknown method in revision {}: {method}",
                session.revision()
            );
            return Err(Error::rpc(code::METHOD_NOT_FOUND, message));
        }
        _ => return call::forward(session, request, sink, questions).await,
    };
    Ok(Reply::result(&request.id, Object::default()).holding(permit))
}

/// Whether the core would take the method for one of its own revision, or no header can carry it.
fn is_foreign(method: &str) -> bool {
    matches!(method, "server/discover" | "subscriptions/listen")
        || method.starts_with("tasks/")
        || !method.bytes().all(|byte| byte.is_ascii_graphic())
}

async fn set_level(session: &Session, params: &Object) -> Result<(), Error> {
    let level: LogLevel = params.get("level").ok_or_else(|| {
        refusal::bad_params(
            "`params.level` must be one of debug, info, notice, warning, error, critical, alert and emergency",
        )
    })?;
    if session.is_unstored {
        return Ok(());
    }
    let set = session.update(|state| {
        state.log_level = level;
        Ok(())
    });
    set.await.map(drop)
}
