//! Runs a resumable task for as long as this instance can, and then finishes it or passes it on.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mcp_axum_protocol::ToolResult;
use tokio::time::sleep;

use super::launch::to_result;
use super::record_sync::sync_record;
use crate::auth::{Principal, required_scopes};
use crate::call::Call;
use crate::error::{Error, Retry};
use crate::handler::Running;
use crate::runtime::{Runtime, retry_during_outage};
use crate::state::Key;
use crate::task::record::job::Claim;
use crate::task::record::{self, TaskRecord};
use crate::util::clock;
use crate::util::race::{first, unless};

/// `time_left` is until the task's deadline.
pub(crate) async fn run_job(call: Arc<Call>, work: Running, time_left: Duration) {
    let (Some(run), Some((job, claim))) = (&call.task, call.job()) else {
        return;
    };
    let (runtime, limit) = (&call.runtime, call.limits.task_time);
    let too_late = sleep(clock::bounded(time_left))
        .map(|()| Error::cut_off("task_time", format_args!("{limit:?}")));
    let running = unless(
        to_result(work),
        first(too_late, sync_record(&call, run, claim.id())),
    );
    let ended = unless(running, runtime.quotas.closing.cancelled()).await;
    let settled = async {
        let Ok(mut result) = ended.map(Result::flatten) else {
            return claim.release(runtime, true).await;
        };
        if job.has_failed(result.as_ref().err()) {
            let (state, _) = retry_during_outage(runtime, || claim.read(runtime)).await?;
            let (tool, cause) = (call.envelope.name(), result.as_ref().err());
            let (attempt, most) = (state.attempts, runtime.settings.limits.task_attempts);
            if attempt < most {
                tracing::warn!(
                    tool,
                    attempt,
                    ?cause,
                    "a resumable task failed, and will run again"
                );
                return claim.release(runtime, false).await;
            }
            tracing::error!(
                tool,
                task_attempts = most,
                ?cause,
                "a resumable task has used all of its `task_attempts`, and fails"
            );
            // A layer that has made a result of the failure has the last word.
            result = result.map_err(|last| {
                let limit = format_args!("{most} runs in a row; the last ended with: {last}");
                Error::cut_off("task_attempts", limit).with_retry(Retry::UNSAFE)
            });
        }
        retry_during_outage(runtime, || {
            finish_job(
                runtime,
                claim,
                call.principal.as_ref(),
                call.unit().key(),
                &result,
            )
        })
        .await
    };
    // Whatever is left undone at the end of a drain, the next run does.
    if let Ok(Err(error)) = unless(settled, runtime.quotas.abort.cancelled()).await
        && !error.is_cancellation()
    {
        tracing::error!(?error, "a resumable task could not be ended");
    }
}

/// Records the key's result, ends the task, and deletes the job. Each step can be repeated.
pub(crate) async fn finish_job(
    runtime: &Arc<Runtime>,
    claim: &Claim,
    who: Option<&Principal>,
    key: Option<&Key>,
    result: &Result<ToolResult, Error>,
) -> Result<(), Error> {
    let (state, _) = claim.read(runtime).await?;
    if let Some((key, done)) = key.zip(state.result.as_ref()) {
        key.record_result(runtime, who, done).await?;
    }
    let end = |task: &mut TaskRecord| {
        task.require(&required_scopes(who));
        task.conclude_run(result, state.result.as_deref());
        Ok(true)
    };
    record::update(runtime, claim.id(), end).await?;
    claim.remove(runtime).await
}
