//! How many slots of each concurrency limit this instance holds.
//!
//! The server is sent totals and never increments, so the next report corrects a lost message or
//! a restarted server.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Slots {
    held: Mutex<Counts>,
    /// Notified when a count has fallen.
    pub(crate) freed: Notify,
}

#[derive(Default)]
struct Counts {
    counts: HashMap<Arc<str>, usize>,
    unreported: HashSet<Arc<str>>,
    serial: u64,
}

/// One count at one moment. Of two reports, the server keeps that with the higher serial.
pub(crate) struct CountReport {
    pub(crate) key: Arc<str>,
    pub(crate) count: usize,
    pub(crate) serial: u64,
}

/// Holds one slot until it is dropped.
pub(crate) struct Slot(Arc<Slots>, Arc<str>);

impl Counts {
    fn report(&mut self, key: Arc<str>) -> CountReport {
        self.serial += 1;
        CountReport {
            count: self.counts.get(&key).copied().unwrap_or(0),
            serial: self.serial,
            key,
        }
    }
}

impl Slots {
    pub(crate) fn take(self: &Arc<Self>, key: Arc<str>) -> (Slot, CountReport) {
        let mut held = self.held.lock();
        *held.counts.entry(key.clone()).or_default() += 1;
        (Slot(self.clone(), key.clone()), held.report(key))
    }

    /// The counts that have fallen, and with `all` every other one too.
    pub(crate) fn reports(&self, all: bool) -> Vec<CountReport> {
        let mut held = self.held.lock();
        let mut keys = std::mem::take(&mut held.unreported);
        if all {
            keys.extend(held.counts.keys().cloned());
        }
        keys.into_iter().map(|key| held.report(key)).collect()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        /// While the server is down nothing is reported, and its counts expire by themselves.
        const MOST_UNREPORTED: usize = 100_000;
        let Self(slots, key) = self;
        let mut held = slots.held.lock();
        match held.counts.get_mut(key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(held.counts.remove(key)),
        }
        if held.unreported.len() < MOST_UNREPORTED {
            held.unreported.insert(key.clone());
        }
        slots.freed.notify_one();
    }
}
