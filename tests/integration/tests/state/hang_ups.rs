//! A write in several steps finishes or is undone, whenever its client hangs up.

use std::time::Duration;

use mcp_axum::store::{MemoryStore, Store};
use mcp_axum::{Mcp, McpRouter, Principal, TaskSupport, Tool};
use serde_json::json;
use tokio::time::timeout;

use crate::support::*;

const WRITE_TIME: Duration = Duration::from_millis(10);

/// An endpoint with endless tasks, for the middle of each of a request's first writes.
fn at_each_write() -> impl Iterator<Item = (Mcp, MemoryStore, Duration)> {
    (0..8).map(|writes| {
        let endless = |name| Tool::new(name, "", std::future::pending::<()>);
        let router = McpRouter::new()
            .tool(endless("plain").task(TaskSupport::Required))
            .tool(endless("resumable").resumable());
        let store = MemoryStore::new();
        let link = Connection::to(&store).with_write_time(WRITE_TIME);
        let mcp = builder().revocable().store(link).build(router).unwrap();
        (mcp, store, WRITE_TIME * writes + WRITE_TIME / 2)
    })
}

#[tokio::test(start_paused = true)]
async fn a_task_that_nobody_was_told_of_leaves_nothing_open() {
    for tool in ["plain", "resumable"] {
        for (mcp, store, patience) in at_each_write() {
            let client = client(&mcp).with_tasks();
            if timeout(patience, client.call(tool, json!({})))
                .await
                .is_ok()
            {
                continue;
            }
            wait(1.0).await;
            let count = async |prefix| store.count(prefix).await.unwrap();
            let open = [
                count("task-open:").await,
                count("job").await,
                count("lease:job").await,
            ];
            assert_eq!(open, [0; 3], "{tool} after {patience:?}");
            assert_eq!(count("task-tool:").await, count("task:").await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_or_a_revocation_that_has_begun_is_finished() {
    for revokes in [false, true] {
        for (mcp, store, patience) in at_each_write() {
            let client = client(&mcp).with_tasks();
            let id = task_id(&client.call("plain", json!({})).await);
            let who = Principal::builder("tests", "u1").tenant("acme").build();
            let ending = async {
                match revokes {
                    true => mcp.revoke(&who).await.unwrap(),
                    false => drop(client.request("tasks/cancel", json!({"taskId": id})).await),
                }
            };
            let _ = timeout(patience, ending).await;
            wait(2.0).await;
            assert_eq!(store.count("task-open:").await.unwrap(), 0, "{patience:?}");
        }
    }
}
