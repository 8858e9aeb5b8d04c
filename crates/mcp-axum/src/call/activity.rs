//! What a running call adds to its entry in the activity log.

use std::sync::{Arc, Weak};

use super::{Call, CommitStep, Unit};
use crate::operations::activity::{EntryFields, EntryKind, PendingEntry};
use crate::store::{StoreError, StoreFuture, Transaction};

impl Call {
    /// Its entry, until its request has been answered.
    pub(crate) fn log_entry(&self) -> Option<Arc<PendingEntry>> {
        self.log_entry.as_ref().and_then(Weak::upgrade)
    }

    /// Has an entry commit with the open transaction of `unit`, so that no kill can hide the write.
    pub(crate) fn log_with(&self, unit: &Unit) {
        let (Some(recorder), Some(spec)) = (&self.runtime.activity, &self.spec) else {
            return;
        };
        if !spec.access.writes || !unit.is_transactional() {
            return;
        }
        // A task has answered its call already, and can commit many times.
        let log_entry = self
            .log_entry()
            .filter(|_| !self.is_task())
            .unwrap_or_else(|| {
                let mut fields = EntryFields::new(EntryKind::TaskWrite, Some(spec.name.clone()));
                fields.may_write = true;
                PendingEntry::new(recorder, self.principal.as_ref(), fields)
            });
        if log_entry.join_transaction() {
            // It fails only for a transaction that has ended, and so writes nothing more.
            let _ = unit.join_commit(log_entry);
        }
    }
}

impl CommitStep for Arc<PendingEntry> {
    fn write<'a>(&'a self, transaction: &'a mut dyn Transaction) -> StoreFuture<'a, ()> {
        Box::pin(async {
            let write = PendingEntry::write(self).map_err(StoreError::new)?;
            match transaction.write(&write).await? {
                true => Ok(()),
                false => Err(StoreError::conflict("the id of a log entry is taken")),
            }
        })
    }

    fn committed(&self) {
        PendingEntry::committed(self);
    }
}
