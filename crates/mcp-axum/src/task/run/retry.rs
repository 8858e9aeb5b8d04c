//! The task that an earlier call with the same idempotency key has started.

use serde::{Deserialize, Serialize};

use crate::auth::require_all;
use crate::call::{Call, replay};
use crate::error::Error;
use crate::runtime::Runtime;
use crate::state::{KeyState, in_progress};
use crate::store::{Format, Row, Table};
use crate::task::record::{self, RunBy, Snapshot, Status, TaskRecord};
use crate::wire::Outcome;

/// Says which task an idempotency key has started.
#[derive(Serialize, Deserialize)]
pub(super) struct KeyLink {
    pub(super) format: Format<1>,
    pub(super) request: String,
    pub(super) task: String,
}

/// By the id of the key.
pub(super) fn links(runtime: &Runtime) -> Table<'_, KeyLink> {
    Table::new(&*runtime.store, "task-of:")
}

pub(super) enum Earlier {
    /// What a retry is answered with.
    Found(Outcome),
    /// A task, with its id, whose hand-off can still be lost. The id would acknowledge it.
    HandingOff(String, Box<TaskRecord>),
    /// The version of a link to a task that no longer counts.
    Nothing(Option<i64>),
}

/// What an earlier call with this call's key led to, for a call that may become a task.
pub(crate) async fn retried(call: &Call) -> Result<Option<Outcome>, Error> {
    if call.task.is_none() || call.is_task() {
        return Ok(None);
    }
    Ok(match earlier(call, false).await? {
        Earlier::Found(outcome) => Some(outcome),
        Earlier::HandingOff(..) => return Err(in_progress()),
        Earlier::Nothing(_) => None,
    })
}

/// `holds_key` says that this call has already claimed its idempotency key.
pub(super) async fn earlier(call: &Call, holds_key: bool) -> Result<Earlier, Error> {
    let Some(key) = call.unit().key() else {
        return Ok(Earlier::Nothing(None));
    };
    let linked = links(&call.runtime).get(&key.id).await?;
    let version = linked.as_ref().map(|row| row.version);
    if holds_key {
        return Ok(Earlier::Nothing(version));
    }
    let mut task = None;
    if let Some(Row { value: link, .. }) = linked {
        task = record::load(&call.runtime, &link.task)
            .await?
            .map(|found| (link, found.task));
    }
    // Read after the task, since a task ends only after its key is settled.
    let standing = key.look_up(&call.runtime, call.principal.as_ref()).await?;
    let answers_retry = |task: &TaskRecord| match &standing {
        _ if !task.has_ended() => true,
        // It did nothing, so the retry goes ahead.
        None => false,
        // Its instance can die, or it can be cancelled, just after its work was recorded.
        Some(KeyState::Done(_)) => {
            task.status == Status::Completed || task.runner == RunBy::HandedOff
        }
        Some(_) => true,
    };
    match (task.filter(|(_, task)| answers_retry(task)), standing) {
        (Some((link, task)), _) => {
            require_all(call.principal.as_ref(), &task.scopes)?;
            key.check_request(&link.request)?;
            if let Some(run) = &call.task {
                if run.hands_off && !task.is_acknowledged() {
                    return Ok(Earlier::HandingOff(link.task, Box::new(task)));
                }
                run.attach(&link.task);
            }
            Snapshot::of(&link.task, task)
                .into_created()
                .map(Earlier::Found)
        }
        (_, Some(standing)) => replay(&standing.into_recorded()?).map(Earlier::Found),
        (_, None) => Ok(Earlier::Nothing(version)),
    }
}
