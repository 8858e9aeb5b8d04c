//! Runs a task on the instance that started it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::sleep;
use tracing::Instrument;

use crate::auth::demanded_of;
use crate::call::{Call, Promotion, TaskEnd, TaskRun};
use crate::error::Error;
use crate::runtime::Topic;
use crate::state::task::{self as record, Status, Stored};
use crate::telemetry::{self, Ending};
use crate::util::clock;
use crate::util::race::{first, unless};
use crate::wire::{Outcome, Payload};

/// The record is also read this often, in case word of a change was lost with its sender.
const RECHECK: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);
/// The shortest time between two writes of the status message.
const MESSAGE_PACE: Duration = Duration::from_millis(250);

/// Moves the rest of a call to a task of its own, and gives the result that answers the call.
pub(crate) fn launch(
    call: Arc<Call>,
    promotion: Promotion,
    work: BoxFuture<'static, Result<Outcome, Error>>,
) -> Outcome {
    let Promotion { created, mut duty } = promotion;
    duty.ending = TaskEnd::Result(Err(Error::task_lost()));
    let running = async move {
        let mut duty = duty;
        let Some(run) = &call.task else { return };
        let interrupted = first(
            call.runtime
                .quotas
                .out_of_time("task_time", call.limits.task_time),
            attend(&call, run, &duty.id),
        );
        let result = unless(AssertUnwindSafe(work).catch_unwind(), interrupted)
            .await
            .and_then(|ended| ended.map_err(|_| Error::panicked())?);
        let ending = Ending::of(&result);
        telemetry::task_ended(call.principal.as_ref(), call.spec.as_deref(), ending);
        duty.demanded = demanded_of(call.principal.as_ref());
        duty.ending = match result.map(|outcome| outcome.0) {
            Ok(Payload::Tool(result))
                if !result.is_error && run.handed_off.load(Ordering::Relaxed) =>
            {
                TaskEnd::HandedOff
            }
            Ok(Payload::Tool(result)) => TaskEnd::Result(Ok(result)),
            Ok(Payload::Object { .. }) => {
                TaskEnd::Result(Err(Error::internal("a task must end with a tool result")))
            }
            Err(error) => TaskEnd::Result(Err(error)),
        };
    };
    tokio::spawn(running.in_current_span());
    created
}

/// Keeps the record and the handler in step. It returns when the task was ended from outside.
async fn attend(call: &Call, run: &TaskRun, id: &str) -> Error {
    let watch = call.runtime.hub.watch(vec![Topic::task(id)]).await;
    let mut messages = run.message.subscribe();
    loop {
        let message = messages.borrow_and_update().clone();
        let turn = call.runtime.pace.turn().await;
        let exchanged =
            record::update(&call.runtime, id, |task| Ok(exchange(call, task, &message))).await;
        drop(turn);
        let pause = match exchanged {
            Ok(Some(found)) if !found.task.has_ended() => RECHECK,
            // Outside work can finish before the handler that gave it the task has returned.
            Ok(Some(found))
                if found.task.status == Status::Completed
                    || run.handed_off.load(Ordering::Relaxed) =>
            {
                return std::future::pending().await;
            }
            Ok(_) => return Error::cancelled(),
            Err(_) => clock::jittered(RETRY),
        };
        let reported = async {
            // The sender lives as long as `run`.
            let _ = messages.changed().await;
            sleep(MESSAGE_PACE).await;
        };
        first(
            first(watch.changed().map(drop), call.questions.asked(|| true)),
            first(reported, sleep(pause)),
        )
        .await;
    }
}

/// Gives the handler its answers, and the record its questions and message.
fn exchange(call: &Call, task: &mut Stored, message: &Option<String>) -> bool {
    let answers = std::mem::take(&mut task.answers);
    let mut changed = !answers.is_empty();
    for (key, (request, answer)) in answers {
        call.questions.deliver(&key, &request, answer);
    }
    changed |= task.require(&demanded_of(call.principal.as_ref()));
    let open = call.questions.open();
    changed |= open != task.requests;
    task.set_requests(open);
    if message.is_some() && *message != task.message {
        task.message.clone_from(message);
        changed = true;
    }
    changed
}
