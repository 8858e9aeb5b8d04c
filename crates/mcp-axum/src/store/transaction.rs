use std::any::{Any, type_name};
use std::fmt;
use std::ops::{Deref, DerefMut};

use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};

use super::{StoreError, StoreFuture, Write};
use crate::error::Error;

/// The future of [`Transaction::lost`].
pub type LostFuture = std::pin::Pin<Box<dyn Future<Output = StoreError> + Send>>;

/// A transaction of a [`Store`](super::Store). Dropping it rolls it back.
pub trait Transaction: Any + Send {
    /// As [`Store::write`](super::Store::write), but unseen by others until the commit.
    ///
    /// If another open transaction has written the same key, this gives `false` and does not
    /// wait, so that duplicates of a slow call cannot tie up connections.
    fn write<'a>(&'a mut self, write: &'a Write) -> StoreFuture<'a, bool>;

    /// Commits.
    fn commit(self: Box<Self>) -> StoreFuture<'static, ()>;

    /// Fails as [`commit`](Self::commit) would on a rule that is checked last, such as a deferred
    /// constraint. A preview asks this before it rolls back.
    fn check_constraints(&mut self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// A future that ends if the transaction is known to have failed, as when its connection
    /// has died. The library asks once, and then ends a handler that may wait on it for ever.
    fn lost(&mut self) -> Option<LostFuture> {
        None
    }
}

/// Extracts the call's transaction as the store's own type `T`.
///
/// Store crates wrap this in an extractor for their database, such as `mcp_axum_sql::Tx`. The
/// library commits when the handler succeeds, together with the idempotency record, and rolls
/// back otherwise.
pub struct OpenTransaction<T>(OwnedMappedMutexGuard<Option<Box<dyn Transaction>>, T>);

impl<T: Transaction> OpenTransaction<T> {
    /// Fails unless `slot` holds a transaction of type `T`.
    pub(crate) fn of(slot: OwnedMutexGuard<Option<Box<dyn Transaction>>>) -> Result<Self, Error> {
        OwnedMutexGuard::try_map(slot, |slot| {
            (slot.as_deref_mut()? as &mut dyn Any).downcast_mut()
        })
        .map(Self)
        .map_err(|_| {
            Error::internal(format_args!(
                "the endpoint's store does not make a `{}`",
                type_name::<T>()
            ))
        })
    }
}

impl<T> Deref for OpenTransaction<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for OpenTransaction<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> fmt::Debug for OpenTransaction<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenTransaction").finish_non_exhaustive()
    }
}
