//! Signals about a session, between instances. Whatever else has to travel goes through the store.

use std::time::Duration;

use mcp_axum::host::SignalWatch;
use mcp_axum::store::StoreError;
use mcp_axum::store::record::digest;

use super::Session;

const BUS_TIME: Duration = Duration::from_millis(10);

/// What a signal about a session says.
#[derive(Clone, Copy)]
pub(crate) enum Signal<'a> {
    Ended,
    /// Its record has changed, or it has been evicted.
    Changed,
    /// Its listener has taken up a change to this URI.
    Applied(&'a str),
    /// The client has cancelled the request with this id.
    Cancelled(&'a str),
    /// The client has answered the server's request with this id.
    Answered(&'a str),
    /// A new connection has taken this stream over.
    Resumed(&'a str),
    /// This stream has more events in the store.
    Logged(&'a str),
    /// Messages wait for its 2024-11-05 stream.
    Queued,
    /// Its 2024-11-05 stream has taken the waiting messages.
    Drained,
}

impl Session {
    /// The start of the session's digest, the kind of signal, and its subject. Each call watches
    /// for its own id, so a short id goes in as it is, with no digest to compute.
    fn topic(&self, signal: Signal<'_>) -> [u8; 32] {
        let (kind, subject) = match signal {
            Signal::Ended => (1, ""),
            Signal::Changed => (2, ""),
            Signal::Applied(uri) => (3, uri),
            Signal::Cancelled(id) => (4, id),
            Signal::Answered(id) => (5, id),
            Signal::Resumed(stream) => (6, stream),
            Signal::Logged(stream) => (7, stream),
            Signal::Queued => (8, ""),
            Signal::Drained => (9, ""),
        };
        let mut topic = [0; 32];
        let (session, rest) = topic.split_at_mut(15);
        session.copy_from_slice(&self.snapshot.digest[..15]);
        let rest = &mut rest[1..];
        // A URI may be private, and anyone who reads the bus sees a topic.
        if subject.len() <= rest.len() && !matches!(signal, Signal::Applied(_)) {
            rest.fill(0xff);
            rest[..subject.len()].copy_from_slice(subject.as_bytes());
        } else {
            rest.copy_from_slice(&digest(&[&self.snapshot.digest, subject.as_bytes()])[..16]);
        }
        topic[15] = kind;
        topic
    }

    pub(crate) fn watch(&self, signal: Signal<'_>) -> SignalWatch {
        self.server.host.watch(&self.topic(signal))
    }

    pub(crate) async fn signal(&self, signal: Signal<'_>) -> Result<(), StoreError> {
        self.server.host.signal(&self.topic(signal)).await
    }

    pub(super) fn signal_locally(&self, signal: Signal<'_>) {
        self.server.host.signal_locally(&self.topic(signal));
    }

    /// Has every instance drop the session from its cache. It gives the bus a moment, so that the
    /// client's next request finds the change wherever it arrives.
    pub(crate) async fn invalidate_caches(&self) {
        self.hint(Signal::Changed).await;
        if self.server.host.has_bus() {
            tokio::time::sleep(BUS_TIME).await;
        }
    }

    /// For a signal whose loss only delays its watcher, which also looks by itself.
    pub(crate) async fn hint(&self, signal: Signal<'_>) {
        if let Err(error) = self.signal(signal).await {
            mcp_axum::host::warn_repeated(
                "the other instances could not be told of a session's change",
                &error,
            );
        }
    }
}
