//! What lets a call that needs a person's consent reach its handler.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Call, idempotent};
use crate::config::Consent;
use crate::error::Error;
use crate::state::approval::{self, Granted};
use crate::state::in_progress;
use crate::store::Write;
use crate::task::run;
use crate::wire::Outcome;

pub(crate) enum Clearance {
    Confirmed,
    Approved {
        approval: Box<Granted>,
        is_spent: AtomicBool,
    },
    /// Its key has been used, so it may get that call's result, and may not run.
    Replay,
}

impl Call {
    /// How far a person has agreed to it.
    pub(crate) fn consent(&self) -> Consent {
        match self.clearance.get().map(|it| &**it) {
            _ if self.unit().is_preview() => Consent::Approved,
            Some(Clearance::Approved { .. }) => Consent::Approved,
            Some(Clearance::Confirmed) => Consent::Confirmed,
            Some(Clearance::Replay) | None => Consent::None,
        }
    }

    /// For a call that may only replay, what the earlier call with its key led to.
    pub(super) async fn replay_only(&self) -> Result<Option<Outcome>, Error> {
        if !matches!(
            self.clearance.get().map(|it| &**it),
            Some(Clearance::Replay)
        ) {
            return Ok(None);
        }
        if let Some(task) = run::retried(self).await? {
            return Ok(Some(task));
        }
        let key = self.unit().key().ok_or_else(in_progress)?;
        let standing = key.look_up(&self.runtime, self.principal.as_ref()).await?;
        idempotent::replay(&standing.ok_or_else(in_progress)?.into_recorded()?).map(Some)
    }

    /// Uses up its approval: in its transaction if it has one, and else now.
    pub(super) async fn spend_approval(&self) -> Result<(), Error> {
        let Some(Clearance::Approved { approval, is_spent }) = self.clearance.get().map(|it| &**it)
        else {
            return Ok(());
        };
        let (Granted { id, row }, unit) = (&**approval, self.unit());
        let table = approval::table(&self.runtime);
        let delete = table.delete(id, row.version);
        let was_there = match unit.is_transactional() {
            _ if is_spent.load(Ordering::Relaxed) => return Ok(()),
            true => unit.write_in_transaction(&delete).await?,
            false => self.runtime.store.write(&delete).await?,
        };
        if !was_there {
            return Err(Error::refused_input(
                "Another call has used this approval, or it has expired. Nothing was done. Repeat the call to ask for a new one.",
            ));
        }
        // A task goes on after its call, so its approval is spent apart from any transaction.
        if self.task.is_some() {
            is_spent.store(true, Ordering::Relaxed);
        } else if !unit.is_transactional() {
            unit.undo_by(self.restoring(approval)?);
        }
        Ok(())
    }

    /// Gives back the approval of a call that did nothing, and whose task never started.
    pub(super) async fn restore_approval(&self) -> Result<(), Error> {
        if let Some(Clearance::Approved { approval, is_spent }) =
            self.clearance.get().map(|it| &**it)
            && !self.is_task()
            && is_spent.swap(false, Ordering::Relaxed)
        {
            self.runtime.store.write(&self.restoring(approval)?).await?;
        }
        Ok(())
    }

    /// With its old version, since a route spends it again when it takes `Tx`.
    fn restoring(&self, Granted { id, row }: &Granted) -> Result<Write, Error> {
        let mut write =
            approval::table(&self.runtime).put(id, None, &row.value, row.value.time_left())?;
        if let Some((record, _)) = &mut write.new {
            record.version = row.version;
        }
        Ok(write)
    }
}
