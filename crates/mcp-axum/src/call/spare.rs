//! hyper reads a connection's next request into the map of its last reply, so one map can go round
//! with no allocation.

use std::mem;

use http::HeaderMap;
use parking_lot::Mutex;

/// In headers. An idle connection keeps the map.
const LARGEST_REUSED: usize = 24;

#[derive(Default)]
pub(crate) struct SpareHeaders(Mutex<HeaderMap>);

impl SpareHeaders {
    /// Takes a request's headers, which nobody will read again.
    pub(crate) fn keep(&self, headers: &mut HeaderMap) {
        if headers.capacity() <= LARGEST_REUSED {
            headers.clear();
            mem::swap(&mut *self.0.lock(), headers);
        }
    }

    /// An empty map for the reply.
    pub(crate) fn take(&self) -> HeaderMap {
        mem::take(&mut self.0.lock())
    }
}
