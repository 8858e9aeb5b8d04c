//! What a connection is doing, as its socket and its requests report it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::time::Instant;

/// Only the connection's own task writes these, except for the end of an HTTP/2 request, and for
/// an eviction.
#[derive(Default)]
pub(super) struct ConnectionActivity {
    in_flight: AtomicU32,
    requests: AtomicU32,
    http2: AtomicBool,
    /// Bytes have come since the last request ended.
    has_partial_request: AtomicBool,
    /// The writes that ended a wait for the client.
    resumed: AtomicU32,
    pub(super) blocked: AtomicBool,
    /// Asks the socket to try its blocked write again.
    pub(super) retry: AtomicBool,
    /// The last reply was not an error, so the client has no more of its request to send.
    pub(super) replied_ok: AtomicBool,
    pub(super) lingering: AtomicBool,
    pub(super) closing: AtomicBool,
    /// From when it may be closed to make room, if it is serving no request.
    idle_since: Mutex<Option<Instant>>,
    pub(super) evicted: AtomicBool,
    pub(super) task: AtomicWaker,
}

/// What a connection waits for. The numbers tell one wait from the next of the same kind.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// For a request's headers.
    Head(u32),
    /// For the app.
    Busy,
    /// For the client to read.
    Blocked(u32),
    /// For the next request.
    Idle(u32),
    /// For the client to close.
    Lingering,
}

impl ConnectionActivity {
    pub(super) fn phase(&self) -> Phase {
        let requests = self.requests.load(Relaxed);
        if self.blocked.load(Relaxed) {
            Phase::Blocked(self.resumed.load(Relaxed))
        } else if self.lingering.load(Relaxed) {
            Phase::Lingering
        } else if self.in_flight.load(Acquire) > 0 {
            Phase::Busy
        } else if requests == 0 || self.has_partial_request.load(Relaxed) {
            Phase::Head(requests)
        } else {
            Phase::Idle(requests)
        }
    }

    pub(super) fn received(&self) {
        // In HTTP/2, pings and window updates come between requests.
        if !self.http2.load(Relaxed) && self.in_flight.load(Relaxed) == 0 {
            self.has_partial_request.store(true, Relaxed);
        }
    }

    pub(super) fn wrote(&self, blocked: bool) {
        if self.blocked.load(Relaxed) && !blocked {
            self.resumed.fetch_add(1, Relaxed);
        }
        self.blocked.store(blocked, Relaxed);
    }

    pub(super) fn begin(self: &Arc<Self>, http2: bool) -> InFlight {
        self.http2.store(http2, Relaxed);
        self.has_partial_request.store(false, Relaxed);
        let requests = self.requests.load(Relaxed).wrapping_add(1).max(1);
        self.requests.store(requests, Relaxed);
        self.in_flight.fetch_add(1, Relaxed);
        InFlight(self.clone())
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        *self.idle_since.lock()
    }

    pub(super) fn set_idle_since(&self, since: Option<Instant>) {
        *self.idle_since.lock() = since;
    }

    /// Tells the connection to close, to make room for a new one.
    pub(super) fn evict(&self) {
        self.evicted.store(true, Release);
        self.task.wake();
    }

    pub(super) fn is_http2(&self) -> bool {
        self.http2.load(Relaxed)
    }
}

/// One request, from its headers to the end of its reply.
pub(super) struct InFlight(pub(super) Arc<ConnectionActivity>);

impl Clone for InFlight {
    fn clone(&self) -> Self {
        self.0.in_flight.fetch_add(1, Relaxed);
        Self(self.0.clone())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        // An HTTP/2 request ends in a task of its own.
        if self.0.in_flight.fetch_sub(1, AcqRel) == 1 && self.0.is_http2() {
            self.0.task.wake();
        }
    }
}
