//! The metric handles of the usual request, looked up once.
//!
//! A recorder finds a metric by hashing its name and labels, under a lock that all callers share.

use std::sync::OnceLock;

use metrics::{Counter, Gauge, Histogram, counter, gauge};

use crate::config::Work;
use crate::wire::envelope::METHODS;

/// Each is registered at its first use, by when the app has installed its recorder.
#[derive(Default)]
pub(crate) struct Meters {
    requests: OnceLock<Counter>,
    in_flight: [OnceLock<Gauge>; 3],
    /// For requests that name no entry and succeed, in the order of `METHODS`.
    durations: [OnceLock<Histogram>; METHODS.len()],
}

impl Meters {
    pub(super) fn requests(&self) -> &Counter {
        self.requests
            .get_or_init(|| counter!("mcp.server.requests", "mcp.protocol.version" => "2026-07-28"))
    }

    pub(crate) fn in_flight(&self, work: Work) -> &Gauge {
        let kind = match work {
            Work::Call => "call",
            Work::Subscription => "subscription",
            Work::Task => "task",
        };
        self.in_flight[work as usize].get_or_init(|| gauge!("mcp.server.in_flight", "kind" => kind))
    }

    pub(super) fn duration(&self, method: &str) -> Option<&OnceLock<Histogram>> {
        self.durations
            .get(METHODS.iter().position(|known| *known == method)?)
    }
}
