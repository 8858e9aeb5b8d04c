//! The open streams of this instance, and the way to those of others.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::host::SignalWatch;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::queue;
use crate::keyed_lock::KeyedLock;
use crate::listener;
use crate::refusal::{self, Refused};
use crate::session::{Session, Signal};

/// How long a new request waits for room.
const ADMISSION_TIME: Duration = Duration::from_secs(2);
/// How long a running request waits for room, before the client counts as gone.
const STALL_TIME: Duration = Duration::from_secs(60);
/// How often the queue is read when no signal comes.
const POLL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Streams {
    /// By the names of their sessions.
    open: Mutex<HashMap<Arc<str>, mpsc::Sender<String>>>,
    /// Writers to a session's queue, by its name.
    queue_locks: KeyedLock,
    /// Each request running on this instance holds a receiver.
    requests: watch::Sender<()>,
}

impl Streams {
    /// Runs a request. In a shutdown, the streams stay open until it has ended.
    pub(super) fn spawn_request(&self, request: impl Future<Output = ()> + Send + 'static) {
        let running = self.requests.subscribe();
        tokio::spawn(async move {
            request.await;
            drop(running);
        });
    }

    /// Starts a drafted session, and gives the messages of its stream.
    pub(super) async fn open(
        self: Arc<Self>,
        session: Session,
        head: Box<Parts>,
    ) -> Result<mpsc::Receiver<String>, Refused> {
        session.start().await?;
        let queued = session.watch(Signal::Queued);
        let notifications = match listener::open(&session, head, false).await {
            Ok(notifications) => notifications,
            Err(refused) => {
                session.end().await?;
                return Err(refused);
            }
        };
        let (connection, messages) = mpsc::channel(1);
        self.open
            .lock()
            .insert(session.name().clone(), connection.clone());
        tokio::spawn(async move {
            self.feed(&session, notifications, queued, connection).await;
            self.open.lock().remove(session.name());
            // If these fail, the records expire.
            let _ = session.end().await;
            let _ = queue::take(&session).await;
        });
        Ok(messages)
    }

    async fn feed(
        &self,
        session: &Session,
        mut notifications: mpsc::Receiver<String>,
        mut queued: SignalWatch,
        connection: mpsc::Sender<String>,
    ) {
        let (mut is_open, mut is_draining) = (true, false);
        while is_open {
            let notification = tokio::select! {
                () = connection.closed() => break,
                () = queued.stale(POLL) => None,
                () = self.requests.closed(), if is_draining => {
                    is_open = false;
                    None
                }
                notification = notifications.recv(), if !is_draining => {
                    is_draining = notification.is_none();
                    is_open = !is_draining || session.server.host.closing().is_cancelled();
                    notification
                }
            };
            let messages = match notification {
                Some(json) => vec![json],
                // A store that is away is tried again at the next signal.
                None => {
                    let background = session.server.host.background();
                    background
                        .run_check(queue::take(session))
                        .await
                        .unwrap_or_default()
                }
            };
            for json in messages {
                is_open &= connection.send(json).await.is_ok();
            }
        }
    }

    fn local(&self, session: &Session) -> Option<mpsc::Sender<String>> {
        self.open.lock().get(session.name()).cloned()
    }

    /// Refuses a request from a client that is not reading its stream.
    pub(super) async fn admit(&self, session: &Session) -> Result<(), Error> {
        match self.local(session) {
            Some(connection) => room(session, &connection, ADMISSION_TIME).await.map(drop),
            None => queue::with_room(session, ADMISSION_TIME).await.map(drop),
        }
    }

    pub(super) async fn send(&self, session: &Session, messages: Vec<String>) -> Result<(), Error> {
        let Some(connection) = self.local(session) else {
            let _lock = timeout(STALL_TIME, self.queue_locks.lock(session.name()))
                .await
                .map_err(|_| queue::full(session))?;
            return queue::push(session, messages, STALL_TIME).await;
        };
        for json in messages {
            room(session, &connection, STALL_TIME).await?.send(json);
        }
        Ok(())
    }
}

async fn room<'a>(
    session: &Session,
    connection: &'a mpsc::Sender<String>,
    time_limit: Duration,
) -> Result<mpsc::Permit<'a, String>, Error> {
    let room = timeout(time_limit, connection.reserve()).await;
    room.map_err(|_| queue::full(session))?
        .map_err(|_| refusal::no_session())
}
