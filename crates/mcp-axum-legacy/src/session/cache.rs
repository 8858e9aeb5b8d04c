//! The sessions that this instance has read lately, so that a call seldom waits for the store.
//!
//! A copy is dropped when the bus says that its session has changed or ended. Its age bounds what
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
    copies: RwLock<Copies>,
}

#[derive(Default)]
struct Copies {
    by_id: HashMap<Box<str>, Copy>,
    sweep_at: usize,
}

pub(super) struct Copy {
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
            copies: RwLock::default(),
        }
    }

    fn is_fresh(&self, copy: &Copy) -> bool {
        copy.read_at.elapsed() < self.age && !copy.changes.iter().any(SignalWatch::is_stale)
    }

    pub(super) fn get(&self, who: Option<&Principal>, id: &str) -> Option<Arc<Snapshot>> {
        let copies = self.copies.read();
        let copy = copies.by_id.get(id)?;
        (copy.owner.as_ref().map(identity) == who.map(identity) && self.is_fresh(copy))
            .then(|| copy.snapshot.clone())
    }

    pub(super) fn keep(&self, id: &str, copy: Copy) {
        let mut copies = self.copies.write();
        if copies.by_id.len() >= copies.sweep_at {
            copies.by_id.retain(|_, copy| self.is_fresh(copy));
            copies.sweep_at = copies.by_id.len() * 2 + 64;
        }
        copies.by_id.insert(id.into(), copy);
    }
}

fn identity(who: &Principal) -> (&str, &str, Option<&str>, bool) {
    (who.issuer(), who.subject(), who.tenant(), who.is_machine())
}
