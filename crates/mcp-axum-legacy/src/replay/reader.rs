//! Resumes a stream from its log.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::host::{Permit, SignalWatch};

use mcp_axum_protocol::code;
use tokio::sync::mpsc;

use super::{Log, id, logs};
use crate::session::{Session, Signal};
use crate::{refusal, sse};

/// How often the log is read when no signal comes.
const POLL: Duration = Duration::from_secs(5);

struct Reader {
    session: Session,
    head: Box<Parts>,
    stream: String,
    seen: u64,
    logged: SignalWatch,
    connection: mpsc::Sender<Bytes>,
}

pub(crate) fn unknown_event() -> Error {
    refusal::invalid("Last-Event-ID names no stream of this session that can still be resumed")
}

/// The log, if the caller of `head` could make its requests now.
async fn read(session: &Session, head: &Parts, stream: &str) -> Result<Log, Error> {
    let found = logs(&session.server).get(&id(session, stream)).await?;
    let log = found.ok_or_else(unknown_event)?.value;
    for access in &log.access {
        let allowed = session.server.host.authorize(head, access).await;
        // A 404 for a hidden tool would tell the client that its session has ended.
        allowed.map_err(|error| match error.status() {
            StatusCode::NOT_FOUND => unknown_event(),
            _ => error,
        })?;
    }
    Ok(log)
}

/// The events of `stream` after number `seen`. Any connection that had the stream loses it.
pub(crate) async fn resume(
    session: &Session,
    head: Box<Parts>,
    stream: &str,
    seen: u64,
) -> Result<Response, Error> {
    let permit = session
        .server
        .host
        .admit_subscription(session.who())
        .await?;
    let (logged, ended) = (
        session.watch(Signal::Logged(stream)),
        session.watch(Signal::Ended),
    );
    let log = read(session, &head, stream).await?;
    if log.lease.is_none() && log.last <= seen {
        // After an empty stream, a client would come back for ever.
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    session.hint(Signal::Resumed(stream)).await;
    let replaced = session.watch(Signal::Resumed(stream));
    let (connection, events) = mpsc::channel(16);
    let reader = Reader {
        session: session.clone(),
        head,
        stream: stream.to_owned(),
        seen,
        logged,
        connection,
    };
    tokio::spawn(reader.run(log, [ended, replaced], permit));
    Ok(sse::respond(
        session,
        sse::COMMENT.into(),
        sse::received(events),
    ))
}

impl Reader {
    async fn run(mut self, log: Log, [mut ended, mut replaced]: [SignalWatch; 2], _permit: Permit) {
        let (session, connection) = (self.session.clone(), self.connection.clone());
        // A shutdown waits for this instance's own calls, so their readers can stay to the end.
        let host = &session.server.host;
        let stays = log.lease.as_ref().is_none_or(|lease| host.holds(lease));
        tokio::select! {
            biased;
            _ = session.access_ended() => {}
            () = ended.signalled() => {}
            () = replaced.signalled() => {}
            () = connection.closed() => {}
            _ = self.follow(log) => {}
            () = host.closing().cancelled(), if !stays => {}
        }
    }

    /// Returns when the connection should end.
    async fn follow(&mut self, mut log: Log) -> Option<()> {
        let mut is_lost = false;
        loop {
            let (lease, unanswered) = (log.lease.take(), std::mem::take(&mut log.unanswered));
            for (number, json) in log.into_events_after(self.seen) {
                let event = sse::message(Some((&self.stream, number)), &json);
                self.connection.send(event).await.ok()?;
                self.seen = number;
            }
            let lease = lease?;
            if is_lost {
                return self.report_loss(unanswered).await;
            }
            // The lease is checked before the log is read, in case the stream has just ended.
            is_lost = !self.session.server.host.is_alive(&lease).await.ok()?;
            if !is_lost {
                self.logged.stale(POLL).await;
            }
            log = read(&self.session, &self.head, &self.stream).await.ok()?;
        }
    }

    async fn report_loss(&self, unanswered: Vec<String>) -> Option<()> {
        let message = "the server instance that ran this request stopped before it finished; its work may or may not have taken effect";
        let error = Error::rpc(code::INTERNAL_ERROR, message);
        for id in unanswered {
            let event = sse::message(None, &error.to_message(Some(&id)));
            self.connection.send(event).await.ok()?;
        }
        Some(())
    }
}
