//! A task between its being stored and its end.

use std::sync::Arc;

use mcp_axum_protocol::ToolResult;

use crate::error::Error;
use crate::runtime::{Lease, Permit, Runtime, presence};
use crate::state::task::{self as record, Stored};
use crate::wire::Outcome;

/// A stored task that waits for its runner.
pub(crate) struct Promotion {
    pub(crate) created: Outcome,
    pub(crate) duty: Duty,
}

/// The duty to end a stored task, which holds however the runner ends.
pub(crate) struct Duty {
    runtime: Arc<Runtime>,
    pub(crate) id: String,
    lease: Arc<Lease>,
    permit: Option<Permit>,
    pub(crate) ending: TaskEnd,
}

#[derive(Clone)]
pub(crate) enum TaskEnd {
    Result(Result<ToolResult, Error>),
    HandedOff,
    Cancelled,
}

impl Promotion {
    pub(super) fn new(
        runtime: Arc<Runtime>,
        created: Outcome,
        id: String,
        lease: Arc<Lease>,
        permit: Permit,
    ) -> Self {
        Self {
            created,
            duty: Duty {
                runtime,
                id,
                lease,
                permit: Some(permit),
                ending: TaskEnd::Cancelled,
            },
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.duty.id
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        // The permit goes along, so that a shutdown waits for the write.
        let ending = Arc::new((
            self.runtime.clone(),
            self.id.clone(),
            std::mem::replace(&mut self.ending, TaskEnd::Cancelled),
            self.permit.take(),
        ));
        presence::keep_trying(self.lease.clone(), self.runtime.store.clone(), move || {
            let ending = ending.clone();
            async move {
                let (runtime, id, ending, _permit) = &*ending;
                let end = |task: &mut Stored| {
                    match ending {
                        TaskEnd::Result(result) => task.conclude(result),
                        TaskEnd::HandedOff => task.lease = None,
                        TaskEnd::Cancelled => task.cancel(),
                    }
                    Ok(true)
                };
                record::update(runtime, id, end)
                    .await
                    .inspect_err(|error| {
                        tracing::warn!(?error, "a task's end could not be stored; trying again")
                    })
                    .is_ok()
            }
        });
    }
}
