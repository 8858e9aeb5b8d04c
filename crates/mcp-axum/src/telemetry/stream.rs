use metrics::{Gauge, counter, gauge, histogram};
use tokio::time::Instant;
use tracing::Span;

/// Watches one open stream.
pub(crate) struct StreamObservation {
    kind: &'static str,
    open: Gauge,
    opened: Instant,
    last_write: Option<Instant>,
    finished: bool,
}

impl StreamObservation {
    pub(crate) fn open(kind: &'static str, now: Instant) -> Self {
        let open = gauge!("mcp.server.streams.open", "kind" => kind);
        open.increment(1);
        Self {
            kind,
            open,
            opened: now,
            last_write: None,
            finished: false,
        }
    }

    /// Notes that the stream has given a chunk to be written.
    pub(crate) fn gave(&mut self, now: Instant, keep_alive: bool, last: bool) {
        // The silence that the server really left, which a busy runtime or a stalled reader
        // makes longer than the setting.
        if let Some(last_write) = self.last_write.replace(now).filter(|_| keep_alive) {
            histogram!("mcp.server.stream.keep_alive_gap").record(now - last_write);
        }
        self.finished = last;
    }

    pub(crate) fn log_write(&self, span: &Span, bytes: usize, keep_alive: bool) {
        let elapsed = self.last_write.unwrap_or(self.opened) - self.opened;
        let (elapsed_ms, last) = (crate::util::clock::millis(elapsed), self.finished);
        tracing::trace!(target: "mcp_axum::stream", parent: span, bytes, elapsed_ms, keep_alive, last, "stream write");
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.last_write.is_some()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.finished
    }
}

impl Drop for StreamObservation {
    fn drop(&mut self) {
        self.open.decrement(1);
        histogram!("mcp.server.stream.duration", "kind" => self.kind).record(self.opened.elapsed());
        if !self.finished {
            counter!("mcp.server.streams.cut", "kind" => self.kind).increment(1);
        }
    }
}
