//! Signals: bus messages that are sent at once, and never assumed after a gap on the bus.
//!
//! A needless "this has changed" is harmless, but a needless "cancel this request" is not.

use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use super::{GAP, Hub, Topic, Watch};
use crate::store::StoreError;
use crate::util::digest::Digest;

impl Hub {
    /// Wakes the signal's watchers on every instance.
    pub(crate) async fn signal(&self, signal: &Digest) -> Result<(), StoreError> {
        self.signal_locally(signal);
        match &self.relay {
            Some(relay) => relay.signal(signal).await,
            None => Ok(()),
        }
    }

    pub(crate) fn signal_locally(&self, signal: &Digest) {
        self.watchers.deliver(Topic::signal(signal));
    }

    /// It hears other instances once [`listen`](Self::listen) has returned.
    pub(crate) fn watch_signal(&self, signal: &Digest) -> SignalWatch {
        self.watch_signals([*signal])
    }

    /// The same, for any of several signals.
    pub(crate) fn watch_signals(&self, signals: impl IntoIterator<Item = Digest>) -> SignalWatch {
        let topics = signals.into_iter().map(|signal| Topic::signal(&signal));
        SignalWatch(self.register(topics.collect(), true))
    }

    /// Whether anything on this instance waits for the signal.
    pub(crate) fn is_watched(&self, signal: &Digest) -> bool {
        let (topic, interests) = (Topic::signal(signal), self.watchers.interests.read());
        let mut watchers = interests.range((topic, 0)..=(topic, u64::MAX));
        watchers.next().is_some()
    }
}

/// Sees the signals sent since it was made.
pub struct SignalWatch(Watch);

impl SignalWatch {
    /// Waits for a signal.
    pub async fn signalled(&mut self) {
        poll_fn(|cx| self.poll_signalled(cx)).await;
    }

    /// Whether a signal has come, or may have been missed, since it was last waited for.
    pub fn is_stale(&self) -> bool {
        self.0.has_changed()
    }

    /// Signals this watch alone.
    pub(crate) fn raise(&self) {
        self.0.flags.raise(0);
    }

    pub(crate) fn poll_signalled(&self, cx: &Context<'_>) -> Poll<()> {
        match self.0.poll_changed(cx) {
            Poll::Ready(indexes) if indexes.first() != Some(&GAP) => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }

    /// Waits until the store is worth reading again: after a signal, a gap on the bus, or `poll`.
    pub async fn stale(&mut self, poll: Duration) {
        let _ = tokio::time::timeout(poll, self.0.changed()).await;
    }
}

impl fmt::Debug for SignalWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignalWatch").finish_non_exhaustive()
    }
}
