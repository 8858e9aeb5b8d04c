//! Carries a POST's outputs to its connection while it has one, and to its log.

use std::pin::pin;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use mcp_axum::host::SignalWatch;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::Log;
use super::saver::Saver;
use crate::exchange::{Output, Outputs, Reply};
use crate::name::random;
use crate::session::{Session, Signal};
use crate::sse;

/// How far the log lags, so that a burst of events costs one write.
const LAG: Duration = Duration::from_millis(100);
/// How long a slow store holds the reply back, and how long a failing one is left alone.
const PATIENCE: Duration = Duration::from_secs(1);

/// What the connection's side tells the store's side, which it never waits for.
#[derive(Default)]
struct Recorded {
    log: Log,
    /// Whether a later connection has taken the stream over.
    has_reader: bool,
    has_ended: bool,
    was_delivered: bool,
}

struct Writer {
    stream: String,
    replay_size: usize,
    message_bytes: usize,
    recorded: watch::Sender<Recorded>,
    /// They keep a shutdown waiting until the log is complete.
    replies: Vec<Reply>,
}

/// Streams `early` and then the rest of `outputs`, for the requests with these ids.
pub(crate) async fn respond(
    session: &Session,
    ids: Vec<String>,
    early: Vec<Output>,
    outputs: Outputs,
) -> Response {
    let name = random::<8>();
    let opening = sse::opening(session.revision(), &name);
    let mut recorded = Recorded::default();
    recorded.log.unanswered = ids;
    let (recorded, to_save) = watch::channel(recorded);
    let (connection, events) = mpsc::channel(2);
    let (exists, first_save) = oneshot::channel();

    let (limits, resumed) = (
        &session.server.limits,
        session.watch(Signal::Resumed(&name)),
    );
    let saving = keep_saved(
        Saver::new(session, &name),
        to_save,
        limits.replay_time / 2,
        exists,
    );
    let writer = Writer {
        stream: name,
        replay_size: limits.replay_size,
        message_bytes: 0,
        recorded,
        replies: Vec::new(),
    };
    let outputs = stream::iter(early).chain(sse::received(outputs));
    let writing = Box::pin(writer.run(outputs, connection, resumed));
    tokio::spawn(futures_util::future::join(writing, Box::pin(saving)));
    // The log should exist before the client has an id to resume from.
    let _ = timeout(PATIENCE, first_save).await;
    sse::respond(session, opening, sse::received(events))
}

async fn keep_saved(
    mut saver: Saver,
    mut recorded: watch::Receiver<Recorded>,
    renewal: Duration,
    exists: oneshot::Sender<()>,
) {
    let mut exists = Some(exists);
    loop {
        if recorded.borrow().has_ended {
            let (log, was_delivered) = {
                let ended = recorded.borrow();
                (ended.log.encode(None), ended.was_delivered)
            };
            return saver.finish(log, was_delivered).await;
        }
        let log = |lease: &str| {
            let recorded = recorded.borrow_and_update();
            (recorded.log.encode(Some(lease)), recorded.has_reader)
        };
        let saved = saver.save(log).await;
        drop(exists.take());
        if saved {
            let _ = timeout(renewal, recorded.changed()).await;
        }
        tokio::select! {
            _ = recorded.wait_for(|recorded| recorded.has_ended) => {}
            () = sleep(if saved { LAG } else { PATIENCE }) => {}
        }
    }
}

impl Writer {
    async fn run(
        mut self,
        outputs: impl Stream<Item = Output>,
        connection: mpsc::Sender<Bytes>,
        mut resumed: SignalWatch,
    ) -> Vec<Reply> {
        let (mut outputs, mut connection, mut unsent) = (pin!(outputs), Some(connection), None);
        loop {
            tokio::select! {
                biased;
                () = resumed.signalled() => {
                    (connection, unsent) = (None, None);
                    self.recorded.send_modify(|recorded| recorded.has_reader = true);
                }
                open = send(connection.as_ref(), &mut unsent), if unsent.is_some() => {
                    connection.take_if(|_| !open);
                }
                output = outputs.next(), if unsent.is_none() => match output {
                    Some(output) => unsent = self.record(output),
                    None => break,
                },
            }
        }
        self.recorded.send_modify(|recorded| {
            recorded.has_ended = true;
            recorded.was_delivered = connection.is_some_and(|connection| !connection.is_closed());
        });
        self.replies
    }

    /// Logs an output, and gives its events.
    fn record(&mut self, mut output: Output) -> Option<Bytes> {
        let access = match &output {
            Output::Streaming(access) => Some(access.clone()),
            Output::Reply(_, reply) => reply.required_access(),
            Output::Admitted | Output::Messages(_) => None,
        };
        // It is saved with the first event that it guards.
        self.recorded.send_if_modified(|Recorded { log, .. }| {
            log.access
                .extend(access.filter(|it| !log.access.contains(it)));
            false
        });
        let messages = Some(output.take_json()).filter(|it| !it.is_empty())?;
        let first = self.recorded.borrow().log.last + 1;
        let ids = (first..).map(|number| Some((&*self.stream, number)));
        let events = sse::events(ids.zip(messages.iter().map(String::as_str)));
        self.recorded.send_modify(|Recorded { log, .. }| {
            log.last += messages.len() as u64;
            if let Output::Reply(answered, reply) = output {
                log.unanswered.retain(|id| *id != answered);
                log.responses.extend((first..).zip(messages));
                return self.replies.push(reply);
            }
            for (number, json) in (first..).zip(messages) {
                self.message_bytes += json.len();
                while self.message_bytes > self.replay_size
                    && let Some((_, oldest)) = log.messages.pop_front()
                {
                    self.message_bytes -= oldest.len();
                }
                log.messages.push_back((number, json));
            }
        });
        Some(events)
    }
}

/// Takes the event once there is room for it, and says whether the connection is still open.
async fn send(connection: Option<&mpsc::Sender<Bytes>>, unsent: &mut Option<Bytes>) -> bool {
    let room = match connection {
        Some(connection) => connection.reserve().await.ok(),
        None => None,
    };
    room.zip(unsent.take())
        .map(|(room, event)| room.send(event))
        .is_some()
}
