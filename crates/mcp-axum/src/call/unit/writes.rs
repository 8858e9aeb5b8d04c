//! What a request writes and publishes besides its key.

use std::sync::atomic::Ordering;

use super::Unit;
use crate::error::Error;
use crate::runtime::{Account, Charge, Topic};
use crate::store::{StoreFuture, Transaction, Write};

/// Something that commits with a request's transaction, or not at all.
pub trait CommitStep: Send + 'static {
    /// Runs when the handler has succeeded. An error rolls everything back.
    fn write<'a>(&'a self, transaction: &'a mut dyn Transaction) -> StoreFuture<'a, ()>;

    /// Runs after a commit that has happened, or may have.
    fn committed(&self);
}

impl Unit {
    /// Writes now, or with the open transaction. `conflict` is the error if its expectation fails.
    pub(crate) async fn write(
        &self,
        (write, charge): (Write, Charge),
        conflict: Error,
    ) -> Result<(), Error> {
        let (usage, account) = (&self.runtime.usage, self.account());
        // A request with a key was admitted before its work, and is not refused in the middle.
        if write.new.is_some() && self.key.is_none() {
            usage.admit(account).await?;
        }
        if let Some(open) = &mut self.state.lock().open {
            open.writes.push((write, charge, conflict));
            return Ok(());
        }
        if self.is_preview {
            return Err(Error::internal("a preview writes only in its transaction"));
        }
        if usage.write(account, &write, charge).await? {
            Ok(())
        } else {
            Err(conflict)
        }
    }

    /// The account of its principal, if it has one. A full one is refused only where that undoes
    /// the work, and the request was not admitted before it.
    pub(crate) async fn admitted_account(&self) -> Result<Option<Account>, Error> {
        let account = self.who.is_some().then(|| self.account());
        if let Some(account) = account.filter(|_| self.key.is_none() && self.is_transactional()) {
            self.runtime.usage.admit(account).await?;
        }
        Ok(account)
    }

    /// Writes in the open transaction at once, which the handler must have let go of.
    pub(crate) async fn write_in_transaction(&self, write: &Write) -> Result<bool, Error> {
        let mut slot = self.lend_transaction()?;
        let transaction = slot
            .as_mut()
            .ok_or_else(|| Error::internal("the transaction has already ended"))?;
        Ok(transaction.write(write).await?)
    }

    /// Writes a new record that is taken back if the request ends having done nothing.
    pub(crate) async fn reserve(&self, write: Write, conflict: Error) -> Result<(), Error> {
        let charge = self.runtime.usage.charge_for(&write);
        let undo = write
            .version()
            .filter(|_| !self.is_transactional())
            .map(|version| (Write::delete(&write.key, version), -charge));
        self.write((write, charge), conflict).await?;
        self.state.lock().undo.extend(undo);
        Ok(())
    }

    /// Has this written if the request ends having done nothing.
    pub(crate) fn undo_by(&self, write: Write) {
        self.state.lock().undo.push((write, Charge::default()));
    }

    pub(crate) fn join_commit<T: CommitStep>(&self, step: T) -> Result<Option<T>, Error> {
        match &mut self.state.lock().open {
            Some(open) => open.steps.push(Box::new(step)),
            None if self.is_preview || self.transacted.load(Ordering::Relaxed) => {
                return Err(Error::internal("the transaction has already ended"));
            }
            None => return Ok(Some(step)),
        }
        Ok(None)
    }

    /// Publishes now, or with the commit of the open transaction.
    pub(crate) fn publish(&self, topic: Topic) {
        match &mut self.state.lock().open {
            Some(open) => drop(open.topics.insert(topic)),
            None if self.is_preview => {}
            None => self.runtime.hub.publish(topic),
        }
    }
}
