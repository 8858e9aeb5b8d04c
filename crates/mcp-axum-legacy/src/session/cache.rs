//! The sessions that this instance has read lately, so that a call seldom waits for the store.
//!
//! An entry is dropped when the bus says that its session has changed or ended. Its age bounds what
//! an instance can miss while it hears no bus.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::Principal;
use mcp_axum::host::{Host, SignalWatch};

use parking_lot::RwLock;
use tokio::time::Instant;

use super::Snapshot;

const AGE_WITH_A_BUS: Duration = Duration::from_secs(5);
const AGE_WITHOUT: Duration = Duration::from_secs(1);

pub(crate) struct Cache {
    age: Duration,
    entries: RwLock<Entries>,
}

#[derive(Default)]
struct Entries {
    by_id: HashMap<Box<str>, Entry>,
    sweep_at: usize,
}

pub(super) struct Entry {
    pub(super) owner: Option<Principal>,
    pub(super) snapshot: Arc<Snapshot>,
    /// Both are from before the store was read.
    pub(super) read_at: Instant,
    pub(super) changes: [SignalWatch; 2],
}

impl Cache {
    pub(crate) fn new(host: &Host, longest: Duration) -> Self {
        let age = if host.has_bus() {
            AGE_WITH_A_BUS
        } else {
            AGE_WITHOUT
        };
        Self {
            age: age.min(longest),
            entries: RwLock::default(),
        }
    }

    fn is_fresh(&self, entry: &Entry) -> bool {
        entry.read_at.elapsed() < self.age && !entry.changes.iter().any(SignalWatch::is_stale)
    }

    pub(super) fn get(&self, who: Option<&Principal>, id: &str) -> Option<Arc<Snapshot>> {
        let entries = self.entries.read();
        let entry = entries.by_id.get(id)?;
        (entry.owner.as_ref().map(identity) == who.map(identity) && self.is_fresh(entry))
            .then(|| entry.snapshot.clone())
    }

    pub(super) fn insert(&self, id: &str, entry: Entry) {
        let mut entries = self.entries.write();
        if entries.by_id.len() >= entries.sweep_at {
            entries.by_id.retain(|_, entry| self.is_fresh(entry));
            entries.sweep_at = entries.by_id.len() * 2 + 64;
        }
        entries.by_id.insert(id.into(), entry);
    }
}

fn identity(who: &Principal) -> (&str, &str, Option<&str>, bool) {
    (who.issuer(), who.subject(), who.tenant(), who.is_machine())
}
