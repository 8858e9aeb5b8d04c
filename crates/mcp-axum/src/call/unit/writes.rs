//! What a request writes and publishes besides its key.

use super::Unit;
use crate::error::Error;
use crate::runtime::{Charge, Topic};
use crate::store::Write;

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
        if usage.write(account, &write, charge).await? {
            Ok(())
        } else {
            Err(conflict)
        }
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

    /// Publishes now, or after the open transaction commits.
    pub(crate) fn publish(&self, topic: Topic) {
        match &mut self.state.lock().open {
            Some(open) => open.topics.push(topic),
            None => self.runtime.hub.publish(topic),
        }
    }
}
