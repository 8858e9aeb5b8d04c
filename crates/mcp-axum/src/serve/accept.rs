//! Takes connections until the signal, and then waits for them to end.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures_util::future::{BoxFuture, join};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Level;

use super::Timeouts;
use super::activity::ConnectionActivity;
use super::connection::ConnectionContext;
use super::idle_connections::OpenConnections;
use crate::endpoint::Mcp;
use crate::util::clock;
use crate::util::race::unless;
use crate::util::repeats::log_repeated;

/// The pause after an error that the next attempt would meet too, such as too many open files.
const BACK_OFF: Duration = Duration::from_millis(250);
/// How many idle connections are closed after such an error.
const ROOM: usize = 16;
/// The most connections that a listener's queue holds by default.
const BACKLOG: usize = 4096;
/// The time for the last replies of the drain to leave their connections.
const FLUSH: Duration = Duration::from_secs(1);

pub(super) async fn run(
    listener: TcpListener,
    app: Router,
    mcp: Mcp,
    timeouts: Timeouts,
    mut open: OpenConnections,
    mut signal: BoxFuture<'static, ()>,
) {
    let server = Arc::new(ConnectionContext::new(app, timeouts));
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = &mut signal => break,
            Some(ended) = connections.join_next_with_id() => {
                open.remove(ended.map_or_else(|panic| panic.id(), |(task, ())| task));
            }
            (stream, peer) = accept(&listener, &mut open) => {
                let activity = Arc::new(ConnectionActivity::default());
                let task = connections.spawn(server.connection(stream, peer, activity.clone()));
                open.insert(task.id(), activity);
            }
        }
    }

    tracing::info!(connections = connections.len(), "shutting down");
    let deadline = clock::deadline(Instant::now(), timeouts.shutdown);
    server.close();
    for (stream, peer) in close(listener) {
        connections.spawn(server.connection(stream, peer, Arc::default()));
    }

    mcp.shutdown().await;
    let all_closed = async { while connections.join_next().await.is_some() {} };
    if unless(all_closed, join(sleep_until(deadline), sleep(FLUSH)))
        .await
        .is_err()
    {
        tracing::warn!(
            connections = connections.len(),
            "closing the connections that outlasted the shutdown"
        );
        connections.shutdown().await;
    }
}

async fn accept(listener: &TcpListener, open: &mut OpenConnections) -> (TcpStream, SocketAddr) {
    if open.enforce_cap() {
        // Lets the evicted connections close before more are accepted.
        tokio::task::yield_now().await;
    }
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset
                ) => {}
            Err(error) => {
                log_repeated(
                    Level::ERROR,
                    "cannot accept a connection",
                    &format_args!("{error}"),
                );
                let made_room = open.evict(ROOM);
                sleep(if made_room { BACK_OFF / 25 } else { BACK_OFF }).await;
            }
        }
    }
}

/// Closes the listener, and gives the connections in its queue. They would otherwise be reset,
/// and their clients could not tell if the request had run.
fn close(listener: TcpListener) -> Vec<(TcpStream, SocketAddr)> {
    // tokio tries to accept only after the runtime has seen the listener become ready.
    let Ok(listener) = listener.into_std() else {
        return Vec::new();
    };
    let next = || {
        let (stream, peer) = listener.accept().ok()?;
        stream.set_nonblocking(true).ok()?;
        Some((TcpStream::from_std(stream).ok()?, peer))
    };
    std::iter::from_fn(next).take(BACKLOG).collect()
}
