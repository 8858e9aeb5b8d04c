//! What this instance has seen of each session's use. The store learns of it only now and then.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

/// Microseconds since 1970, which instances can compare well enough to put sessions in order.
pub(super) type Moment = u64;

pub(super) fn ago(time: Duration) -> Moment {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap_or_default().saturating_sub(time).as_micros() as Moment
}

pub(crate) struct Activity {
    idle_time: Duration,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// By name: its last use, and a value that each of its running requests holds.
    sessions: HashMap<Arc<str>, (Moment, Arc<()>)>,
    sweep_at: usize,
}

impl Activity {
    pub(crate) fn new(idle_time: Duration) -> Self {
        let seen = Mutex::default();
        Self { idle_time, seen }
    }

    /// Notes a use. The session is busy for as long as the result is held.
    pub(crate) fn note(&self, name: &Arc<str>) -> Arc<()> {
        let mut seen = self.seen.lock();
        if seen.sessions.len() >= seen.sweep_at {
            let expired = ago(self.idle_time);
            (seen.sessions)
                .retain(|_, (used, held)| *used > expired || Arc::strong_count(held) > 1);
            seen.sweep_at = seen.sessions.len() * 2 + 64;
        }
        let (used, held) = seen.sessions.entry(name.clone()).or_default();
        *used = ago(Duration::ZERO);
        held.clone()
    }

    pub(super) fn forget(&self, name: &str) {
        self.seen.lock().sessions.remove(name);
    }

    pub(super) fn last_use(&self, name: &str) -> Option<Moment> {
        Some(self.seen.lock().sessions.get(name)?.0)
    }

    pub(super) fn is_busy(&self, name: &str) -> bool {
        let seen = self.seen.lock();
        (seen.sessions.get(name)).is_some_and(|(_, held)| Arc::strong_count(held) > 1)
    }
}
