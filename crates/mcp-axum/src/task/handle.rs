//! What handlers and outside work can do with a task.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use mcp_axum_protocol::ToolResult;

use crate::call::Call;
use crate::error::Error;
use crate::handler::IntoReply;
use crate::runtime::Runtime;
use crate::task::record::{self, TaskRecord};
use crate::task::run::start_task;

/// The task that this call runs as, if it is one. It is an extractor.
#[derive(Debug, Clone)]
pub struct Task(pub(crate) Arc<Call>);

impl Task {
    /// The task's id. An ordinary call has none, nor has a task before it starts.
    pub fn id(&self) -> Option<&str> {
        self.0.task.as_ref()?.id()
    }

    /// For a tool with [`task_starts_in_handler`](crate::Tool::task_starts_in_handler): answers
    /// the call with a task, in which the handler goes on. In an ordinary call it does nothing.
    pub async fn start(&self) {
        let Some(run) = self.0.task.as_ref().filter(|run| run.id().is_none()) else {
            return;
        };
        if let Some(result) = Box::pin(start_task(&self.0, run, false)).await.transpose() {
            self.0.end_with(result).await
        }
    }

    /// Return this from the handler to leave the task `working`, for outside work to end through
    /// [`Tasks`]. From then on it outlives this instance, until its
    /// [`task_time`](crate::Limits::task_time) is up.
    ///
    /// The client gets the task's id only once this is stored, which in a transaction is at its
    /// commit.
    pub fn hand_off(&self) -> HandedOff {
        HandedOff(self.0.clone())
    }
}

/// A handler's reply that leaves its task to outside work. See [`Task::hand_off`].
#[derive(Debug)]
#[must_use = "return it from the handler"]
pub struct HandedOff(Arc<Call>);

#[diagnostic::do_not_recommend]
impl IntoReply<ToolResult> for HandedOff {
    const HANDS_OFF: bool = true;

    fn into_reply(self) -> Result<ToolResult, Error> {
        let started = self.0.task.as_ref().and_then(|run| Some((run, run.id()?)));
        let (run, id) = started.ok_or_else(|| {
            Error::internal("only a task can be handed off; use `TaskSupport::Required`")
        })?;
        if run.job.is_some() {
            return Err(Error::internal("a resumable task cannot be handed off"));
        }
        if !run.hands_off {
            return Err(Error::internal(
                "a crash could lose this hand-off; set `HANDS_OFF` in the reply type's `IntoReply`",
            ));
        }
        run.handed_off.store(true, Ordering::Relaxed);
        // What an idempotent retry gets once the task itself has expired.
        Ok(ToolResult::text(format!(
            "The work was accepted as task {id}."
        )))
    }
}

/// Lists, reports on and ends tasks, on any instance. Get it from
/// [`Mcp::tasks`](crate::Mcp::tasks), or as an extractor.
///
/// It checks no owner, so never give it an id that a client sent. A method that changes a task
/// gives `false`, and changes nothing, if the task has ended or expired. That is how a worker learns of a
/// cancellation.
#[derive(Debug, Clone)]
pub struct Tasks(pub(crate) Arc<Runtime>);

impl Tasks {
    /// Sets the task's status message.
    pub async fn report(&self, id: &str, message: &str) -> Result<bool, Error> {
        self.change(id, |task| task.message = Some(record::shortened(message)))
            .await
    }

    /// Cancels the task, and stops its handler wherever that runs.
    pub async fn cancel(&self, id: &str) -> Result<bool, Error> {
        super::cancel(&self.0, id).await
    }

    /// Ends the task with anything that a tool's handler can return, errors included. A handler that
    /// is still running is stopped, unless it is one that hands off.
    pub async fn finish(&self, id: &str, reply: impl IntoReply<ToolResult>) -> Result<bool, Error> {
        let result = reply.into_reply();
        self.change(id, |task| task.conclude(&result)).await
    }

    async fn change(
        &self,
        id: &str,
        change: impl Fn(&mut TaskRecord) + Send + Sync,
    ) -> Result<bool, Error> {
        let change = |task: &mut TaskRecord| {
            change(task);
            Ok(true)
        };
        Ok(record::update(&self.0, id, change)
            .await?
            .is_some_and(|updated| updated.changed))
    }
}
