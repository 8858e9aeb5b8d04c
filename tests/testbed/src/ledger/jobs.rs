//! Tasks that more than one instance takes part in.

use std::time::Duration;

use axum::Json;
use mcp_axum::task::{HandedOff, Task, Tasks};
use mcp_axum::{Error, Input, McpRouter, TaskSupport, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::accounts::{Account, LedgerTx};

pub(super) fn router() -> McpRouter<Ledger> {
    let ask = Tool::new("ask_name", "Ask for a name, in a task.", ask_name);
    let hand_off = Tool::new("hand_off", "Leave a task to `finish_job`.", hand_off);
    McpRouter::new()
        .tool(ask.task(TaskSupport::Required))
        .tool(hand_off.task(TaskSupport::Required).idempotent())
        .tool(
            Tool::new(
                "hand_off_deposit",
                "Add 1 to an account, and leave the task to `finish_job`.",
                hand_off_deposit,
            )
            .task(TaskSupport::Required)
            .idempotent(),
        )
        .tool(Tool::new(
            "finish_job",
            "End a task, as its worker.",
            finish_job,
        ))
}

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

async fn ask_name(input: Input) -> String {
    match input.elicit("name", "What is your name?").await.accepted() {
        Some(Person { name }) => format!("Hello, {name}!"),
        None => "Hello!".to_owned(),
    }
}

async fn hand_off(task: Task) -> HandedOff {
    task.hand_off()
}

#[derive(Deserialize, JsonSchema)]
struct Queued {
    account: Account,
    /// A pause before the commit.
    #[serde(default)]
    delay_ms: u32,
}

/// The deposit stands for the row of a queue.
async fn hand_off_deposit(
    task: Task,
    mut tx: LedgerTx,
    Json(job): Json<Queued>,
) -> Result<HandedOff, Error> {
    tx.add(&job.account, 1, Duration::from_millis(job.delay_ms.into()))
        .await?;
    Ok(task.hand_off())
}

#[derive(Deserialize, JsonSchema)]
struct Job {
    task_id: String,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Finished {
    finished: bool,
}

/// Stands in for a worker, which is why it may be given a task's id.
async fn finish_job(tasks: Tasks, Json(job): Json<Job>) -> Result<Json<Finished>, Error> {
    let finished = tasks.finish(&job.task_id, job.text).await?;
    Ok(Json(Finished { finished }))
}
