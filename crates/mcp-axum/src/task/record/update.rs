//! Reads and changes a stored task.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{PREFIX, RunBy, TaskRecord, index, tasks};
use crate::auth::StoredPrincipal;
use crate::error::Error;
use crate::runtime::{Account, Charge, Runtime, Topic};
use crate::store::{Row, SizedRow, Table};
use crate::util::clock;

impl TaskRecord {
    /// The error to fail it with, if its instance has died or its deadline has passed.
    async fn lost(&self, runtime: &Runtime) -> Result<Option<Error>, Error> {
        match &self.runner {
            RunBy::Instance(lease) if runtime.leases.is_alive(&*runtime.store, lease).await? => {
                Ok(None)
            }
            RunBy::Instance(_) => Ok(Some(Error::task_lost())),
            _ if clock::now_ms() < self.deadline_ms => Ok(None),
            RunBy::Job | RunBy::HandedOff => Ok(Some(Error::cut_off(
                "task_time",
                format_args!(
                    "{:?}",
                    Duration::from_millis(self.deadline_ms - self.created_ms)
                ),
            ))),
        }
    }
}

/// A task after [`update`].
pub(crate) struct Updated {
    pub(crate) task: TaskRecord,
    pub(crate) version: i64,
    pub(crate) changed: bool,
}

/// Applies `change`, which says whether it changed anything, unless the task has ended. A task
/// that is found to be lost is failed first, so every instance reports the same.
pub(crate) async fn update(
    runtime: &Arc<Runtime>,
    id: &str,
    change: impl FnMut(&mut TaskRecord) -> Result<bool, Error>,
) -> Result<Option<Updated>, Error> {
    let is_id = id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(account) = Account::of_task(id).filter(|_| is_id) else {
        return Ok(None);
    };
    // Each attempt's future borrows it, and they run one after another.
    let change = &Mutex::new(change);
    let attempt = |found| async move {
        let Some(found) = found else {
            return Ok(Some(None));
        };
        Ok(try_update(runtime, (id, account), found, change)
            .await?
            .map(Some))
    };
    tasks(runtime).update_sized(id, attempt).await
}

/// Gives `None` if another writer came first.
async fn try_update(
    runtime: &Arc<Runtime>,
    (id, account): (&str, Account),
    found: SizedRow<TaskRecord>,
    change: &Mutex<impl FnMut(&mut TaskRecord) -> Result<bool, Error>>,
) -> Result<Option<Updated>, Error> {
    let Row {
        value: mut task,
        version,
    } = found.row;
    let lost = if task.has_ended() {
        None
    } else {
        task.lost(runtime).await?
    };
    if let Some(error) = &lost {
        task.fail(error);
    } else if task.has_ended() || !change.lock()(&mut task)? {
        return Ok(Some(Updated {
            task,
            version,
            changed: false,
        }));
    }
    task.updated_ms = clock::now_ms().max(task.updated_ms);
    let left = Duration::from_millis(task.expires_ms.saturating_sub(task.updated_ms));
    let until = *task
        .counted_until
        .get_or_insert_with(|| runtime.usage.until(left));
    let write = task.write(runtime, id, Some(version))?;
    let growth = Charge::change(until, found.size, write.value());
    let updated = Updated {
        task,
        version: write.version().unwrap_or_default(),
        changed: lost.is_none(),
    };
    let account = account.with_tenant_of(updated.task.owner.as_ref());
    let (owned, id) = (runtime.clone(), id.to_owned());
    let storing = async move {
        match owned.usage.write(account, &write, growth).await? {
            true => Ok(Some(announce(&owned, &id, updated).await)),
            false => Ok(None),
        }
    };
    runtime.finish(storing).await
}

/// Tells of a change that is stored: to the task's watchers, and of its end to the audit log and
/// the list of open tasks.
async fn announce(runtime: &Runtime, id: &str, mut updated: Updated) -> Updated {
    runtime.hub.publish(Topic::task(id));
    let task = &mut updated.task;
    if let Some(ending) = task.ending.take() {
        let who = task.owner.clone().map(StoredPrincipal::restore);
        runtime.task_ended(who.as_ref(), task.tool.as_deref(), ending);
        index::close(runtime, id).await;
    }
    updated
}

pub(crate) async fn load(runtime: &Arc<Runtime>, id: &str) -> Result<Option<Updated>, Error> {
    update(runtime, id, |_| Ok(false)).await
}

/// If the owner has `most` tasks: how long until one of them expires, which makes room for another.
pub(crate) async fn time_until_room(
    runtime: &Runtime,
    owner: &str,
    most: usize,
) -> Result<Option<Duration>, Error> {
    /// Tools can have different `task_time`s, so the very oldest need not be the first to expire.
    const OLDEST_READ: usize = 8;
    let prefix = [PREFIX, owner].concat();
    let owned = Table::<TaskRecord>::new(&*runtime.store, &prefix);
    if most == usize::MAX || owned.count().await? < most as u64 {
        return Ok(None);
    }
    let mut soonest = None;
    for id in owned.ids("", most).await?.iter().rev().take(OLDEST_READ) {
        let expires_ms = owned.get(id).await?.map_or(0, |row| row.value.expires_ms);
        soonest = Some(expires_ms.min(soonest.unwrap_or(u64::MAX)));
    }
    let left = soonest.unwrap_or(0).saturating_sub(clock::now_ms());
    Ok(Some(Duration::from_millis(left.max(1000))))
}
