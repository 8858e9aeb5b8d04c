//! Stores a hand-off, before the call's idempotency key says that it was accepted.

use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::auth::required_scopes;
use crate::call::{AbandonOnDrop, Call, Unit};
use crate::error::Error;
use crate::runtime::Topic;
use crate::state::in_progress;
use crate::store::StoreError;
use crate::task::record::{self, RunBy, Status, TaskRecord};
use crate::util::clock;

/// The time that a call gets, from storing its task, to claim its key.
const HEAD_START: Duration = Duration::from_millis(500);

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

/// Fails the task of an earlier call with this call's key, unless a transaction holds that key.
///
/// A database ends a dead instance's transaction at once, long before its lease lapses. If the
/// earlier call is alive and only slow to begin, it finds its task ended, and rolls back.
pub(super) async fn end_if_abandoned(
    call: &Call,
    id: &str,
    task: &TaskRecord,
) -> Result<(), Error> {
    let (runtime, who) = (&call.runtime, call.principal.as_ref());
    if matches!(&task.runner, RunBy::Instance(lease) if runtime.leases.holds(lease)) {
        return Err(in_progress());
    }
    let age = Duration::from_millis(clock::now_ms().saturating_sub(task.created_ms));
    tokio::time::sleep(HEAD_START.saturating_sub(age)).await;
    let trial = AbandonOnDrop(Unit::new(runtime.clone(), who, call.unit().key().cloned()));
    let has_committed = trial.0.claim(true).await?.is_some();
    drop(trial);
    let end = |task: &mut TaskRecord| {
        let is_abandoned = !has_committed && !task.is_acknowledged();
        if is_abandoned {
            let cause = "a retry of this call took its place before it had written anything";
            task.fail(&Error::not_now("task_replaced", cause));
        }
        Ok(is_abandoned)
    };
    record::update(runtime, id, end).await.map(drop)
}
