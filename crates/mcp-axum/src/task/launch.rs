//! Runs a task on the instance that started it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use mcp_axum_protocol::ToolResult;
use tracing::Instrument;

use super::record_sync::sync_record;
use super::run_job;
use crate::auth::required_scopes;
use crate::call::Call;
use crate::error::Error;
use crate::handler::Running;
use crate::task::run::{Promotion, TaskEnd};
use crate::telemetry::Ending;
use crate::util::race::{first, unless};
use crate::wire::Outcome;

/// Moves the rest of a call to a task of its own, and gives the result that answers the call.
pub(crate) fn launch(call: Arc<Call>, promotion: Promotion, work: Running) -> Outcome {
    let Promotion {
        created, mut guard, ..
    } = promotion;
    if call.job().is_some() {
        guard.ending = TaskEnd::ByItsJob;
        let time_left = call.limits.task_time;
        tokio::spawn(
            run_job(call, work, time_left)
                .map(|()| drop(guard))
                .in_current_span(),
        );
        return created;
    }
    guard.ending = TaskEnd::Result(Err(Error::task_lost()));
    let running = async move {
        let mut guard = guard;
        let Some(run) = &call.task else { return };
        let interrupted = first(
            call.runtime
                .quotas
                .out_of_time("task_time", call.limits.task_time),
            sync_record(&call, run, &guard.id),
        );
        let result = unless(to_result(work), interrupted).await.flatten();
        guard.demanded = required_scopes(call.principal.as_ref());
        guard.handler_result = run.handler_result.lock().take();
        guard.ending = match result {
            Ok(result) if !result.is_error && run.handed_off.load(Ordering::Relaxed) => {
                let (who, tool) = (call.principal.as_ref(), call.envelope.name());
                call.runtime
                    .task_ended(who, tool, Ending::plain("handed_off"));
                TaskEnd::HandedOff
            }
            result => TaskEnd::Result(result),
        };
    };
    tokio::spawn(running.in_current_span());
    created
}

pub(super) async fn to_result(work: Running) -> Result<ToolResult, Error> {
    let ended = AssertUnwindSafe(work).catch_unwind().await;
    let mut outcome = ended.map_err(|_| Error::panicked())??;
    let result = outcome.tool_result_mut().map(std::mem::take);
    result.ok_or_else(|| Error::internal("a task must end with a tool result"))
}
