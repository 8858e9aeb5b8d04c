//! How many places of each quota this instance holds.
//!
//! The server is told whole counts and never steps, so a lost message or a restarted server is put
//! right by the next report.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct Places {
    held: Mutex<Held>,
    /// Is told when a count has fallen.
    pub(crate) freed: Notify,
}

#[derive(Default)]
struct Held {
    counts: HashMap<Arc<str>, usize>,
    unreported: HashSet<Arc<str>>,
    serial: u64,
}

/// One count at one moment. Of two reports, the server keeps that with the higher serial.
pub(crate) struct Report {
    pub(crate) key: Arc<str>,
    pub(crate) count: usize,
    pub(crate) serial: u64,
}

/// A place, until it is dropped.
pub(crate) struct Place(Arc<Places>, Arc<str>);

impl Held {
    fn report(&mut self, key: Arc<str>) -> Report {
        self.serial += 1;
        Report {
            count: self.counts.get(&key).copied().unwrap_or(0),
            serial: self.serial,
            key,
        }
    }
}

impl Places {
    pub(crate) fn take(self: &Arc<Self>, key: Arc<str>) -> (Place, Report) {
        let mut held = self.held.lock();
        *held.counts.entry(key.clone()).or_default() += 1;
        (Place(self.clone(), key.clone()), held.report(key))
    }

    /// The counts that have fallen, and with `all` every other one too.
    pub(crate) fn reports(&self, all: bool) -> Vec<Report> {
        let mut held = self.held.lock();
        let mut keys = std::mem::take(&mut held.unreported);
        if all {
            keys.extend(held.counts.keys().cloned());
        }
        keys.into_iter().map(|key| held.report(key)).collect()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        /// While the server is down nothing is reported, and its counts expire by themselves.
        const MOST_UNREPORTED: usize = 100_000;
        let Self(places, key) = self;
        let mut held = places.held.lock();
        match held.counts.get_mut(key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(held.counts.remove(key)),
        }
        if held.unreported.len() < MOST_UNREPORTED {
            held.unreported.insert(key.clone());
        }
        places.freed.notify_one();
    }
}
