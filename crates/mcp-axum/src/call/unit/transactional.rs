use std::sync::atomic::{AtomicBool, Ordering};

use super::Unit;

/// What requests have shown of a route that is declared `transactional`. Believing a wrong
/// declaration would leave its key unclaimed, and every retry would write again.
#[derive(Debug, Default)]
pub(crate) struct Transactional {
    has_taken: AtomicBool,
    has_done_without: AtomicBool,
}

impl Transactional {
    pub(crate) fn is_proven(&self) -> bool {
        self.has_taken.load(Ordering::Relaxed) && !self.has_done_without.load(Ordering::Relaxed)
    }

    /// `route` names it in the log.
    pub(crate) fn learn_from(&self, unit: &Unit, succeeded: bool, route: &str) {
        if unit.has_transacted() {
            self.has_taken.store(true, Ordering::Relaxed);
        } else if succeeded && !self.has_done_without.swap(true, Ordering::Relaxed) {
            tracing::warn!(
                route,
                "a route that is declared `transactional` did not take the transaction"
            );
        }
    }
}
