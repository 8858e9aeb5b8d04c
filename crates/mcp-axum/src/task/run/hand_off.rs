//! Stores a hand-off, before the call's idempotency key says that it was accepted.

use std::sync::atomic::Ordering;

use crate::auth::required_scopes;
use crate::call::{Call, Unit};
use crate::error::Error;
use crate::runtime::Topic;
use crate::store::StoreError;
use crate::task::record::{self, RunBy, Status, TaskRecord};

/// For a handler that has succeeded. In a transaction, an error must roll it back.
pub(crate) async fn store_hand_off(call: &Call, unit: &Unit) -> Result<(), Error> {
    let run = call
        .task
        .as_ref()
        .filter(|run| run.handed_off.load(Ordering::Relaxed));
    let Some(id) = run.and_then(|run| run.id()) else {
        return Ok(());
    };
    let hand_off = |task: &mut TaskRecord| {
        task.require(&required_scopes(call.principal.as_ref()));
        task.runner = RunBy::HandedOff;
        Ok(true)
    };
    if !unit.is_transactional() {
        // After a failure the task's runner goes on trying.
        let _ = record::update(&call.runtime, id, hand_off).await;
        return Ok(());
    }
    // A status message can land between the read and the write.
    for _ in 0..8 {
        let mut found = record::load(&call.runtime, id)
            .await?
            .ok_or_else(Error::cancelled)?;
        match found.task.status {
            Status::Completed => return Ok(()),
            Status::Failed | Status::Cancelled => return Err(Error::cancelled()),
            Status::Working | Status::InputRequired => hand_off(&mut found.task)?,
        };
        if unit
            .write_in_transaction(&found.task.write(&call.runtime, id, Some(found.version))?)
            .await?
        {
            unit.publish(Topic::task(id));
            return Ok(());
        }
    }
    Err(StoreError::conflict("the task keeps changing").into())
}
