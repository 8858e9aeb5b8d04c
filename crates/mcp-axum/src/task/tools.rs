//! Tools that read and cancel tasks, for clients without the Tasks extension.

use axum::{Extension, Json};
use mcp_axum_protocol::ToolResult;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::access::Loaded;
use crate::config::TaskUse;
use crate::dispatch::Serving;
use crate::error::Error;
use crate::routing::{CallerCatalogue, Tool};
use crate::task::{self, TaskFilter, TaskInfo, Tasks};

const LISTED: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct AnyTask {
    /// Leave it out to list your latest tasks.
    task_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct OneTask {
    task_id: String,
}

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// A tool with which a caller finds its own tasks and reads their results, after a call that
    /// waited on one was cut short. An anonymous caller needs the task's id.
    pub fn task_status(name: impl Into<String>) -> Self {
        let description = "Find out what became of long work whose call was cut short. Gives a task's status, and its result once it is `completed`.";
        // The result has already passed its own tool's limit.
        Self::new(name, description, status)
            .using_tasks(TaskUse::Read)
            .read_only()
            .open_world(false)
            .result_size(usize::MAX)
    }

    /// A tool with which a caller cancels one of its own tasks.
    pub fn task_cancel(name: impl Into<String>) -> Self {
        let description =
            "Stop long work by the id of its task. What it has already done is not undone.";
        // Cancelling takes the scopes of the task's own tool.
        Self::new(name, description, cancel)
            .any_signed_in_caller()
            .using_tasks(TaskUse::Cancel)
            .idempotent_hint()
            .open_world(false)
    }
}

async fn status(
    Extension(serving): Extension<Serving>,
    Extension(Loaded(loaded)): Extension<Loaded>,
    allowed: CallerCatalogue,
    Json(asked): Json<AnyTask>,
) -> Result<ToolResult, Error> {
    let call = &serving.call;
    let Some(id) = asked.task_id.as_deref().map(str::trim) else {
        let who = call
            .principal
            .as_ref()
            .ok_or_else(|| Error::invalid("Give the `task_id`."))?;
        let filter = TaskFilter::default().principal(who).limit(LISTED);
        let page = Tasks(call.runtime.clone()).list(&filter).await?;
        // No status messages, since reading one takes the tool's scopes and layers.
        let brief = |task: &TaskInfo| json!({"taskId": task.task_id, "tool": task.tool, "status": task.status, "createdAt": json!(task)["createdAt"]});
        let mut tasks = Vec::new();
        for task in &page.tasks {
            match task.tool.as_ref().filter(|_| allowed.url_filter.narrows()) {
                Some(tool) if allowed.tool(tool).await?.is_none() => {}
                _ => tasks.push(brief(task)),
            }
        }
        return ToolResult::json(&json!({"tasks": tasks})).map_err(Error::internal);
    };
    let task = loaded?.ok_or_else(|| Error::not_found("task"))?;
    ToolResult::json(&TaskInfo::with_result(id, &task)?).map_err(Error::internal)
}

async fn cancel(
    Extension(serving): Extension<Serving>,
    Extension(Loaded(loaded)): Extension<Loaded>,
    Json(asked): Json<OneTask>,
) -> Result<&'static str, Error> {
    let (call, id) = (&serving.call, asked.task_id.trim());
    loaded?.ok_or_else(|| Error::not_found("task"))?;
    Ok(match task::cancel(&call.runtime, id).await? {
        true => "Cancelled.",
        false => "The task had already ended.",
    })
}
