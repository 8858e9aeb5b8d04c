//! What this instance has seen of each session's use. The store learns of it only now and then.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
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
    by_name: HashMap<Arc<str>, Arc<Usage>>,
    sweep_at: usize,
}

/// One session's last request, and the number that are running.
#[derive(Default)]
pub(crate) struct Usage {
    last: AtomicU64,
    running: AtomicUsize,
}

/// Keeps a session from being evicted, until it is dropped.
pub(crate) struct Busy(Arc<Usage>);

impl Usage {
    pub(super) fn note(&self) {
        self.last.store(ago(Duration::ZERO), Relaxed);
    }

    pub(crate) fn busy(self: &Arc<Self>) -> Busy {
        self.running.fetch_add(1, Relaxed);
        Busy(self.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}

impl Activity {
    pub(crate) fn new(idle_time: Duration) -> Self {
        let seen = Mutex::default();
        Self { idle_time, seen }
    }

    pub(super) fn of(&self, name: &Arc<str>) -> Arc<Usage> {
        let mut seen = self.seen.lock();
        if seen.by_name.len() >= seen.sweep_at {
            let expired = ago(self.idle_time);
            (seen.by_name)
                .retain(|_, it| it.last.load(Relaxed) > expired || Arc::strong_count(it) > 1);
            seen.sweep_at = seen.by_name.len() * 2 + 64;
        }
        seen.by_name.entry(name.clone()).or_default().clone()
    }

    pub(super) fn forget(&self, name: &str) {
        self.seen.lock().by_name.remove(name);
    }

    pub(super) fn last_use(&self, name: &str) -> Option<Moment> {
        Some(self.seen.lock().by_name.get(name)?.last.load(Relaxed))
    }

    pub(super) fn is_busy(&self, name: &str) -> bool {
        let seen = self.seen.lock();
        (seen.by_name.get(name)).is_some_and(|usage| usage.running.load(Relaxed) > 0)
    }
}
