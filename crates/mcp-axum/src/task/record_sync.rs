//! Keeps a task's record and its running handler in step.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::sleep;

use crate::auth::required_scopes;
use crate::call::Call;
use crate::error::Error;
use crate::runtime::Topic;
use crate::task::record::{self, Status, TaskRecord, Updated};
use crate::task::run::{ProgressReport, TaskRun};
use crate::util::clock;
use crate::util::race::first;

/// The record is also read this often, in case an instance died before it could publish a change.
const RECHECK: Duration = Duration::from_secs(10);
/// The same where a revocation must stop the task within 5 s.
const RECHECK_IF_REVOCABLE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(1);
/// The shortest time between two writes of the handler's reports.
const REPORT_PACE: Duration = Duration::from_millis(250);

/// Returns when the task was ended from outside, or another run has taken it over.
pub(super) async fn sync_record(call: &Call, run: &TaskRun, id: &str) -> Error {
    let watch = call.runtime.hub.watch(vec![Topic::task(id)]).await;
    let mut reports = run.report.subscribe();
    // A later run leaves the questions of an earlier one open until it has asked again.
    let mut has_asked = run.job.as_ref().is_none_or(|job| !job.is_resumed);
    let recheck = match call.runtime.settings.revocable {
        true => RECHECK_IF_REVOCABLE,
        false => RECHECK,
    };
    loop {
        let report = reports.borrow_and_update().clone();
        let syncing = sync_once(call, id, &report, &mut has_asked);
        let pause = match call.runtime.background.run(syncing).await {
            Ok(Some(found)) if !found.task.has_ended() => recheck,
            // Outside work can finish before the handler that gave it the task has returned.
            Ok(Some(found))
                if (run.hands_off && found.task.status == Status::Completed)
                    || run.handed_off.load(Ordering::Relaxed) =>
            {
                return std::future::pending().await;
            }
            Err(error) if !error.is_cancellation() => clock::jittered(RETRY),
            _ => return Error::cancelled(),
        };
        let reported = async {
            // The sender lives as long as `run`.
            let _ = reports.changed().await;
            sleep(REPORT_PACE).await;
        };
        first(
            first(watch.changed().map(drop), call.questions.asked(|| true)),
            first(reported, sleep(pause)),
        )
        .await;
    }
}

async fn sync_once(
    call: &Call,
    id: &str,
    report: &ProgressReport,
    has_asked: &mut bool,
) -> Result<Option<Updated>, Error> {
    if let Some((_, claim)) = call.job() {
        claim.read(&call.runtime).await?;
    }
    let change = |task: &mut TaskRecord| {
        *has_asked |= !call.questions.open().is_empty();
        let questions_changed = *has_asked && sync_questions(call, task);
        let scopes_changed = task.require(&required_scopes(call.principal.as_ref()));
        Ok(note(report, task) || questions_changed || scopes_changed)
    };
    record::update(&call.runtime, id, change).await
}

/// Gives the handler its answers, and the record its questions.
fn sync_questions(call: &Call, task: &mut TaskRecord) -> bool {
    for (key, (request, answer)) in &task.answers {
        call.questions.deliver(key, request, answer.clone());
    }
    // A later run may ask the same again.
    let taken = call.job().is_none() && !std::mem::take(&mut task.answers).is_empty();
    let open = call.questions.open();
    let changed = taken || open != task.requests;
    task.set_requests(open);
    changed
}

fn note(report: &ProgressReport, task: &mut TaskRecord) -> bool {
    let before = (task.message.clone(), task.progress);
    task.message = report.message.clone().or(task.message.take());
    task.progress = report.progress.or(task.progress);
    before != (task.message.clone(), task.progress)
}
