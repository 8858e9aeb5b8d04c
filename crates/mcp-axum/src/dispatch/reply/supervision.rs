//! Runs an operation within its time.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep_until};

use crate::call::{Call, Stop};
use crate::error::Error;
use crate::operation::Operation;
use crate::task;
use crate::util::clock;
use crate::util::race::{first, unless};
use crate::wire::Outcome;

/// For this long a call that waits has one timer, and does not watch for the end of a drain, which
/// takes a lock that all calls share.
const DRAIN_CHECK_DELAY: Duration = Duration::from_millis(100);

/// Runs an operation, layers and all, within its time. If it becomes a task, this gives the
/// task's first state and leaves the rest to the task's runner.
pub(crate) fn supervise(
    operation: Operation,
) -> impl Future<Output = Result<Outcome, Error>> + Send {
    supervise_streaming(operation, None)
}

/// The same, for a reply that becomes a stream at `stream_at`.
pub(super) fn supervise_streaming(
    operation: Operation,
    stream_at: Option<Instant>,
) -> impl Future<Output = Result<Outcome, Error>> + Send {
    let call = operation.call.clone();
    let started = std::panic::catch_unwind(AssertUnwindSafe(|| operation.advance()));
    async move {
        let mut work = started.map_err(|_| Error::panicked())?;
        let ended = unless(
            AssertUnwindSafe(&mut work).catch_unwind(),
            unless(call.stop.wait(), keep_time(&call, stream_at)),
        )
        .await;
        let (stop, result) = match ended {
            Ok(result) => (
                call.stop.take(),
                Some(result.unwrap_or_else(|_| Err(Error::panicked()))),
            ),
            Err(Ok(stop)) => (Some(stop), None),
            Err(Err(error)) => return Err(error),
        };
        let result = match (stop, result) {
            (Some(Stop::Promoted(promotion)), None) => {
                Ok(task::launch(call.clone(), *promotion, work))
            }
            (Some(Stop::Promoted(promotion)), Some(result)) => Ok(task::launch(
                call.clone(),
                *promotion,
                Box::pin(std::future::ready(result)),
            )),
            (_, Some(result)) => result,
            (_, None) => Err(Error::cancelled()),
        };
        let awaited = call
            .task
            .as_deref()
            .and_then(|run| Some((run, run.awaited()?)));
        match (awaited, result) {
            (Some((run, id)), Ok(created)) if created.result_type() == "task" => {
                let waiting = task::wait(&call, run, id, created);
                Box::pin(first(waiting, start_stream_at(&call, stream_at))).await
            }
            (_, result) => result,
        }
    }
}

pub(crate) async fn out_of_time(call: &Call) -> Error {
    call.runtime
        .quotas
        .out_of_time("call_time", call.limits.call_time)
        .await
}

async fn keep_time(call: &Call, stream_at: Option<Instant>) -> Error {
    let (started, limit) = (Instant::now(), call.limits.call_time);
    let check_at = started + DRAIN_CHECK_DELAY.min(limit);
    sleep_until(stream_at.map_or(check_at, |time| time.min(check_at))).await;
    let deadline = clock::deadline(started, limit);
    let out_of_time = call
        .runtime
        .quotas
        .out_of_time_at(deadline, "call_time", limit);
    Box::pin(first(out_of_time, start_stream_at(call, stream_at))).await
}

/// Never ends.
async fn start_stream_at<T>(call: &Call, stream_at: Option<Instant>) -> T {
    if let Some(time) = stream_at {
        sleep_until(time).await;
        call.outbox.start_stream();
    }
    std::future::pending().await
}
