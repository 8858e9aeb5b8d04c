//! What a running call adds to its entry in the activity log.

use std::sync::{Arc, Weak};

use super::{Call, CommitStep, Unit};
use crate::operations::activity::{Draft, EntryKind, Line};
use crate::store::{StoreError, StoreFuture, Transaction};

impl Call {
    /// Its entry, until its request has been answered.
    pub(crate) fn draft(&self) -> Option<Arc<Draft>> {
        self.draft.as_ref().and_then(Weak::upgrade)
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
        let draft = self.draft().filter(|_| !self.is_task()).unwrap_or_else(|| {
            let mut line = Line::new(EntryKind::TaskWrite, Some(spec.name.clone()));
            line.may_write = true;
            Draft::new(recorder, self.principal.as_ref(), line)
        });
        if draft.join_transaction() {
            // It fails only for a transaction that has ended, and so writes nothing more.
            let _ = unit.join_commit(draft);
        }
    }
}

impl CommitStep for Arc<Draft> {
    fn write<'a>(&'a self, transaction: &'a mut dyn Transaction) -> StoreFuture<'a, ()> {
        Box::pin(async {
            let write = Draft::write(self).map_err(StoreError::new)?;
            match transaction.write(&write).await? {
                true => Ok(()),
                false => Err(StoreError::conflict("the id of a log entry is taken")),
            }
        })
    }

    fn committed(&self) {
        Draft::committed(self);
    }
}
