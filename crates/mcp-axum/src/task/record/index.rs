//! Empty records whose keys end in a task's id, by which a list finds its tasks.
//!
//! They are written before their task, so one may name a task that is gone or has ended.

use std::time::Duration;

use futures_util::future::join_all;

use super::TaskRecord;
use crate::runtime::Runtime;
use crate::store::{Index, StoreError};
use crate::util::digest;

/// The prefix for tasks that have not ended.
pub(crate) const OPEN: &str = "task-open:";

fn prefix(kind: &str, name: &str) -> String {
    format!("task-{kind}:{}:", digest::short(&[name.as_bytes()]))
}

pub(crate) fn of_tenant(tenant: &str) -> String {
    prefix("tenant", tenant)
}

pub(crate) fn of_tool(tool: &str) -> String {
    prefix("tool", tool)
}

/// The prefixes of the indexes that a new task goes into.
pub(crate) fn of_task(task: &TaskRecord) -> Vec<String> {
    let tenant = (task.owner.as_ref()).and_then(|owner| owner.tenant.as_deref());
    let prefixes = [
        Some(OPEN.to_owned()),
        tenant.map(of_tenant),
        task.tool.as_deref().map(of_tool),
    ];
    prefixes.into_iter().flatten().collect()
}

pub(crate) async fn add(
    runtime: &Runtime,
    prefixes: &[String],
    id: &str,
    lifetime: Duration,
) -> Result<(), StoreError> {
    let indexes = prefixes.iter().map(|it| Index::new(&*runtime.store, it));
    // All are awaited, so that none lands after a failed start has been undone.
    let written = join_all(indexes.map(|index| index.insert(id, lifetime))).await;
    written
        .into_iter()
        .try_for_each(|written| written.map(drop))
}

pub(crate) async fn remove(
    runtime: &Runtime,
    prefixes: &[String],
    id: &str,
) -> Result<(), StoreError> {
    for prefix in prefixes {
        Index::new(&*runtime.store, prefix).remove(id).await?;
    }
    Ok(())
}

pub(crate) async fn close(runtime: &Runtime, id: &str) {
    // A list that meets the record again tries again.
    let _ = Index::new(&*runtime.store, OPEN).remove(id).await;
}
