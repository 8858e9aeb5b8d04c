//! Work that outlives its request: the Tasks extension, `io.modelcontextprotocol/tasks`.
//!
//! [`Tool::task`](crate::Tool::task) makes a tool's calls tasks, with the same handler. The client
//! gets a task id at once, and polls, answers or cancels on any instance that shares the store.
//!
//! ```
//! use mcp_axum::{McpRouter, Progress, TaskSupport, Tool};
//!
//! async fn export(progress: Progress) -> String {
//!     progress.report_with(1.0, Some(2.0), "Reading the orders").await;
//!     "id,total\n".to_owned()
//! }
//!
//! let tools: McpRouter = McpRouter::new().tool(Tool::new("export", "Export all orders.", export).task(TaskSupport::Optional));
//! ```
//!
//! A task is stored before its id is returned, and exists only for its principal and tenant. If
//! its instance dies it is `failed` within 15 s. For work that must survive that, make the tool
//! [`resumable`](crate::Tool::resumable) and save a [`Checkpoint`], or put a job in the app's own
//! queue with [`Task::hand_off`] and end the task from the worker with [`Tasks`].
//!
//! | In a task | Becomes |
//! |---|---|
//! | A `Progress` message | The task's `statusMessage` |
//! | A question through `Input` | `input_required`, until `tasks/update` answers it or the handler stops waiting |
//! | `tasks/cancel` | The `Cancellation` token fires, and the handler is dropped |
//! | A result, or a tool error | `completed` |
//! | A JSON-RPC error, a panic, or a passed limit | `failed` |
//!
//! `subscriptions/listen` with `taskIds` sends each new state. An anonymous caller's task is open to
//! any anonymous caller who knows its random id. A shutdown gives a task that neither resumes nor was
//! handed off the drain time, and then fails it.
//!
//! On an idempotent tool a retry gets the same task, and the recorded result once the task has
//! expired. If the task ended and left its key unused, a retry starts a new one.
//!
//! A handler cannot ask for input or call [`Task::start`] while it holds `Tx` or a step. It should
//! hand off promptly, since after `call_time` the client gets the id regardless.
//!
//! # Layers
//!
//! Whoever reads, answers or cancels a task passes its tool's layers, which see the first call again
//! with `Operation::is_recheck` set. That holds for each notification too. A layer can refuse, or
//! change the result for this reader. An unfinished task's outcome has no tool result. tower's
//! `ConcurrencyLimitLayer` lets a recheck pass when it has a `layer` call of its own.

mod access;
mod checkpoint;
mod handle;
mod job_runner;
mod launch;
mod listing;
mod methods;
mod notifications;
pub(crate) mod record;
mod record_sync;
pub(crate) mod resume;
pub(crate) mod run;
mod tools;
mod wait;

pub(crate) use access::loading_first;
pub use checkpoint::{Checkpoint, Step};
pub use handle::{HandedOff, Task, Tasks};
pub(crate) use job_runner::{finish_job, run_job};
pub(crate) use launch::launch;
pub use listing::{TaskFilter, TaskInfo, TaskPage};
pub(crate) use methods::{Method, cancel, serve};
pub(crate) use notifications::follow;
pub(crate) use wait::wait;

pub use crate::task::record::Status as TaskStatus;
