use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::call::{CommitStep, Unit};
use crate::endpoint::Mcp;
use crate::error::Error;

/// A request's unit of work, which may have a transaction. It is an extractor.
#[derive(Clone)]
pub struct UnitOfWork(pub(crate) Arc<Unit>);

impl UnitOfWork {
    /// One that belongs to no request.
    pub fn outside(mcp: &Mcp) -> Self {
        Self(Unit::new(mcp.runtime().clone(), None, None))
    }

    /// What [`Host::register`](super::Host::register) was given.
    pub fn events<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.runtime().events.get()?.upgrade()?.downcast().ok()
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
