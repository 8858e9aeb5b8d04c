//! Word about a session, for any instance. Whatever else has to travel goes through the store.

use mcp_axum::internal::{SignalWatch, digest};
use mcp_axum::store::StoreError;

use super::Session;

/// What a signal about a session says.
#[derive(Clone, Copy)]
pub(crate) enum Signal<'a> {
    Ended,
    /// Its URIs or its listener have changed.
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
    /// A digest, so that it tells a reader of the bus nothing.
    fn topic(&self, signal: Signal<'_>) -> [u8; 32] {
        let (kind, subject) = match signal {
            Signal::Ended => ("ended", ""),
            Signal::Changed => ("changed", ""),
            Signal::Applied(uri) => ("applied", uri),
            Signal::Cancelled(id) => ("cancelled", id),
            Signal::Answered(id) => ("answered", id),
            Signal::Resumed(stream) => ("resumed", stream),
            Signal::Logged(stream) => ("logged", stream),
            Signal::Queued => ("queued", ""),
            Signal::Drained => ("drained", ""),
        };
        digest(&[&self.name, kind, subject].map(str::as_bytes))
    }

    pub(crate) fn watch(&self, signal: Signal<'_>) -> SignalWatch {
        self.server.endpoint.watch(&self.topic(signal))
    }

    pub(crate) async fn signal(&self, signal: Signal<'_>) -> Result<(), StoreError> {
        self.server.endpoint.signal(&self.topic(signal)).await
    }

    /// For a signal whose loss only delays its watcher, which also looks by itself.
    pub(crate) async fn hint(&self, signal: Signal<'_>) {
        if let Err(error) = self.signal(signal).await {
            tracing::warn!(%error, "the other instances could not be told of a session's change");
        }
    }
}
