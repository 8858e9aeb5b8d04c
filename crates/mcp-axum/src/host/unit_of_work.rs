use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::call::{CommitStep, Unit};
use crate::error::Error;
use crate::runtime::{Account, Charge, Runtime};

/// A request's unit of work, which may have a transaction. It is an extractor.
#[derive(Clone)]
pub struct UnitOfWork(pub(crate) Arc<Unit>);

impl UnitOfWork {
    /// The state of this type that a plugin has [registered](super::Host::register).
    pub fn plugin_state<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        let states = self.0.runtime().plugin_states.read();
        states
            .iter()
            .find_map(|state| state.upgrade()?.downcast().ok())
    }

    /// Its principal's share of the store, if it has a principal. A full share is an error only
    /// in an open transaction with no idempotency key. Elsewhere the work is done, or was admitted before.
    pub async fn share(&self) -> Result<Option<Share>, Error> {
        let account = self.0.admitted_account().await?;
        Ok(account.map(|account| Share(self.0.runtime().clone(), account)))
    }

    /// Makes the step part of the commit, or gives it back if the request has no transaction.
    pub fn join_commit<T: CommitStep>(&self, step: T) -> Result<Option<T>, Error> {
        self.0.join_commit(step)
    }
}

impl fmt::Debug for UnitOfWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnitOfWork").finish_non_exhaustive()
    }
}

/// A principal's share of the store.
pub struct Share(Arc<Runtime>, Account);

impl Share {
    /// Counts what a plugin has stored for `lifetime` against `stored_bytes`.
    pub fn charge(&self, bytes: usize, lifetime: Duration) {
        let usage = &self.0.usage;
        usage.add(self.1, Charge::bytes(usage.until(lifetime), bytes));
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share").finish_non_exhaustive()
    }
}
