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
