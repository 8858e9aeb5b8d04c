//! Empty records whose keys end in a task's id, by which a list finds its tasks.
//!
//! They are written before their task, so one may name a task that is gone or has ended.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::TaskRecord;
use crate::runtime::Runtime;
use crate::store::{Index, StoreError};
use crate::util::{digest, hex};

/// The prefix for tasks that have not ended.
pub(crate) const OPEN: &str = "task-open:";

fn prefix(kind: &str, name: &str) -> String {
    format!(
        "task-{kind}:{}:",
        hex::encode(&digest::of(&[name.as_bytes()])[..16])
    )
}

pub(crate) fn of_tenant(tenant: &str) -> String {
    prefix("tenant", tenant)
}

pub(crate) fn of_tool(tool: &str) -> String {
    prefix("tool", tool)
}

pub(crate) async fn add(runtime: &Runtime, id: &str, task: &TaskRecord) -> Result<(), StoreError> {
    let tenant = task
        .owner
        .as_ref()
        .and_then(|owner| owner.tenant.as_deref());
    let prefixes = [
        Some(OPEN.to_owned()),
        tenant.map(of_tenant),
        task.tool.as_deref().map(of_tool),
    ];
    let lifetime = Duration::from_millis(task.expires_ms - task.created_ms);
    let write = async |prefix: String| {
        Index::new(&*runtime.store, &prefix)
            .insert(id, lifetime)
            .await
    };
    try_join_all(prefixes.into_iter().flatten().map(write))
        .await
        .map(drop)
}

pub(crate) async fn close(runtime: &Runtime, id: &str) {
    // A list that meets the record again tries again.
    let _ = Index::new(&*runtime.store, OPEN).remove(id).await;
}
