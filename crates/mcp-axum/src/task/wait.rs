//! The reply of a call that waits on its task: for the hand-off, or for the result.

use std::time::Duration;

use futures_util::FutureExt;
use http::StatusCode;
use mcp_axum_protocol::ToolResult;
use tokio::time::timeout;

use super::{access, methods};
use crate::auth::require_all;
use crate::call::{Call, REPLAYED, ask_for_task};
use crate::error::Error;
use crate::runtime::{Topic, retry_during_outage};
use crate::task::record::{self, Snapshot, Status, TaskRecord};
use crate::task::run::{TaskRun, WAITED_ON};
use crate::util::race::{first, unless};
use crate::wire::Outcome;

/// A dead instance publishes nothing, so the task is also read this often.
const RECHECK: Duration = Duration::from_secs(3);

/// `created` is the reply that has the task's id.
pub(crate) async fn wait(
    call: &Call,
    run: &TaskRun,
    id: &str,
    created: Outcome,
) -> Result<Outcome, Error> {
    let out_of_time = call
        .runtime
        .quotas
        .out_of_time("call_time", call.limits.call_time);
    let left = run.reader_left.wait().map(|()| Error::cancelled());
    match unless(follow(call, run, id), first(left, out_of_time)).await {
        Ok(reply) => reply,
        Err(error) if error.is_cancellation() => Err(error),
        Err(_) if run.waits => {
            let is_idempotent = call.unit().key().is_some();
            let next = if is_idempotent {
                "Send the same call with the same key to wait for it."
            } else {
                "Do not send the call again, which would start it anew."
            };
            Err(Error::readable(
                StatusCode::CONFLICT,
                format!("The work goes on as task {id}, but this call cannot wait longer. {next}"),
            ))
        }
        // A handler may work for longer than a call can before it hands off.
        Err(_) if !call.runtime.quotas.abort.is_cancelled() => Ok(created),
        Err(error) => Err(error),
    }
}

async fn follow(call: &Call, run: &TaskRun, id: &str) -> Result<Outcome, Error> {
    let watch = call.runtime.hub.watch(vec![Topic::task(id)]).await;
    let is_answering = call.questions.recall(WAITED_ON).is_some();
    if is_answering && call.envelope.input_responses().is_some() {
        methods::answer(call, id).await?;
    }
    loop {
        let found = retry_during_outage(&call.runtime, || record::load(&call.runtime, id)).await?;
        let task = found.ok_or_else(access::not_found)?.task;
        // A task that failed before its work began is reported as an error, so the client retries.
        let never_began =
            (task.error.as_ref()).is_some_and(|it| it["data"]["retry"]["safe"] == true);
        if !run.waits && task.is_acknowledged() && !never_began {
            return Snapshot::of(id, task).into_created();
        }
        require_all(call.principal.as_ref(), &task.scopes)?;
        match task.status {
            Status::Working => {
                if let Some((done, total)) = task.progress {
                    call.show_progress(done, total, task.message.as_deref())
                        .ok();
                }
            }
            Status::InputRequired => return ask_for_task(call, id, &task.requests),
            _ => return ended(&task, run.id().is_none() && !is_answering),
        }
        let _ = timeout(RECHECK, watch.changed()).await;
    }
}

fn ended(task: &TaskRecord, is_replay: bool) -> Result<Outcome, Error> {
    match (&task.result, &task.error) {
        (Some(result), _) => {
            let result: ToolResult = serde_json::from_str(result.get()).map_err(Error::internal)?;
            Ok(if is_replay {
                result.meta(REPLAYED, true)
            } else {
                result
            }
            .into())
        }
        (_, Some(error)) => Err(Error::from_rpc(error)),
        _ => Err(Error::readable(
            StatusCode::CONFLICT,
            "The task was cancelled.",
        )),
    }
}
