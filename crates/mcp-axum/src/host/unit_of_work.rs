use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::call::{CommitStep, Unit};

use crate::error::Error;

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
