//! The part of a call that is to run as a task.

mod hand_off;
mod job;
mod promotion;
mod retry;
mod start;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

pub(crate) use hand_off::store_hand_off;
pub(crate) use job::JobRun;
use mcp_axum_protocol::TASKS_EXTENSION;
use parking_lot::Mutex;
pub(crate) use promotion::{Promotion, TaskEnd};
pub(crate) use retry::retried;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
pub(crate) use start::start_task;
use tokio::sync::watch;

use crate::call::Call;
use crate::config::{Spec, TaskSupport};
use crate::error::Error;
use crate::task::record;
use crate::util::race::Latch;
use crate::wire::{Envelope, Outcome};

/// The key under which a waiting call's request state names its task.
pub(crate) const WAITED_ON: &str = "mcp-axum/task";

pub(crate) fn require_tasks(envelope: &Envelope) -> Result<(), Error> {
    if envelope.client_capabilities()["extensions"][TASKS_EXTENSION].is_object() {
        return Ok(());
    }
    Err(Error::missing_capability(
        json!({"extensions": {TASKS_EXTENSION: {}}}),
    ))
}

/// The task's record is written outside the transaction, which on SQLite would wait for itself.
/// On any database, a transaction should not wait for a person.
pub(crate) fn refuse_in_transaction(call: &Call, action: &str) -> Result<(), Error> {
    if call.checkpoint_unit().is_some()
        || call.unit.get().is_some_and(|unit| unit.is_transactional())
    {
        return Err(Error::internal(format_args!(
            "a task's handler cannot {action} while it holds a transaction; move that to a tool of its own"
        )));
    }
    Ok(())
}

#[derive(Default)]
pub(crate) struct TaskRun {
    id: OnceLock<String>,
    /// The task of an earlier call, which answers this one.
    attached: OnceLock<String>,
    starts_in_handler: bool,
    /// Whether the client knows no tasks, so that the call waits for the result.
    pub(crate) waits: bool,
    /// Whether the call waits until the hand-off is stored.
    pub(crate) hands_off: bool,
    pub(crate) handed_off: AtomicBool,
    pub(crate) job: Option<JobRun>,
    /// The arguments to store with the task, if its tool has layers.
    pub(crate) arguments: Option<Value>,
    /// The handler's result before those layers. A job has it in its own record.
    pub(crate) handler_result: Mutex<Option<Box<RawValue>>>,
    pub(crate) report: watch::Sender<ProgressReport>,
    pub(crate) reader_left: Latch<()>,
}

/// The newest of what a handler has reported.
#[derive(Clone, Default)]
pub(crate) struct ProgressReport {
    pub(crate) message: Option<String>,
    pub(crate) progress: Option<(f64, Option<f64>)>,
}

impl TaskRun {
    pub(crate) fn wanted(spec: &Spec, envelope: &Envelope) -> Result<Option<Box<Self>>, Error> {
        let Some(support) = spec.task else {
            return Ok(None);
        };
        let waits = match (require_tasks(envelope), support) {
            (Ok(()), _) => false,
            (Err(error), TaskSupport::Required) => return Err(error),
            (Err(_), TaskSupport::Optional) if !spec.resumable => return Ok(None),
            (Err(_), _) => true,
        };
        Ok(Some(Box::new(Self {
            starts_in_handler: spec.task_starts_in_handler,
            hands_off: spec.hands_off,
            waits,
            ..Self::default()
        })))
    }

    /// A later run of a resumable task.
    pub(crate) fn resumed(id: &str, job: JobRun) -> Box<Self> {
        Box::new(Self {
            id: id.to_owned().into(),
            job: Some(job),
            ..Self::default()
        })
    }

    /// Set once the task has started.
    pub(crate) fn id(&self) -> Option<&str> {
        self.id.get().map(String::as_str)
    }

    pub(crate) fn note_handler_result(&self, outcome: &Outcome) {
        let result = outcome.tool_result().filter(|_| self.id().is_some());
        *self.handler_result.lock() = result.and_then(|result| to_raw_value(result).ok());
    }

    fn attach(&self, id: &str) {
        self.attached.get_or_init(|| id.to_owned());
    }

    /// The task that the call's reply still waits on.
    pub(crate) fn awaited(&self) -> Option<&str> {
        let attached = self.attached.get().map(String::as_str);
        match self.waits {
            true => self.id().or(attached),
            false => self.id().filter(|_| self.hands_off),
        }
    }

    pub(crate) fn report(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        // Only a call that waits reads the numbers, and each change is a write.
        let is_read = (self.waits || self.job.is_some()) && done.is_finite();
        self.report.send_if_modified(|report| {
            report.message = message.map(record::shortened).or(report.message.take());
            report.progress = is_read.then_some((done, total)).or(report.progress);
            is_read || message.is_some()
        });
    }
}

/// Starts the task before the handler runs, or gives what an earlier call led to.
pub(crate) async fn enter(call: &Call, transactional: bool) -> Result<Option<Outcome>, Error> {
    let Some(run) = call.task.as_ref().filter(|run| run.id().is_none()) else {
        return Ok(None);
    };
    if let Some(Value::String(id)) = call.questions.recall(WAITED_ON).filter(|_| run.waits) {
        run.attach(&id);
        return Outcome::of_type("task", &json!({"taskId": id})).map(Some);
    }
    if run.starts_in_handler {
        retried(call).await
    } else {
        start_task(call, run, transactional).await
    }
}
