//! A task between its being stored and its end.

use std::sync::Arc;

use mcp_axum_protocol::ToolResult;
use serde_json::value::RawValue;

use crate::error::Error;
use crate::runtime::{FinalWrite, LARGEST_RETRIED, Lease, Permit, Runtime, write_until_stored};
use crate::task::record::job::Claim;
use crate::task::record::{self, RunBy, TaskRecord, index};
use crate::util::repeats::warn_repeated;
use crate::wire::Outcome;

/// A stored task that waits for its runner.
pub(crate) struct Promotion {
    pub(crate) created: Outcome,
    pub(crate) guard: EndGuard,
    /// Set if the task is resumable.
    pub(super) claim: Option<Claim>,
}

/// Writes the task's end when it is dropped, so that even a panic ends the task.
pub(crate) struct EndGuard {
    runtime: Arc<Runtime>,
    pub(crate) id: String,
    lease: Arc<Lease>,
    permit: Option<Permit>,
    pub(crate) ending: TaskEnd,
    /// The scopes that the handler has required.
    pub(crate) demanded: Vec<String>,
    pub(crate) handler_result: Option<Box<RawValue>>,
}

#[derive(Clone)]
pub(crate) enum TaskEnd {
    Result(Result<ToolResult, Error>),
    HandedOff,
    /// Its call failed or was dropped before a runner had it, with any part of it stored.
    NeverRan {
        claim: Option<Claim>,
        indexes: Vec<String>,
    },
    /// Whichever run holds the claim on its job ends it.
    ByItsJob,
}

impl Promotion {
    pub(super) fn new(
        runtime: Arc<Runtime>,
        created: Outcome,
        id: String,
        lease: Arc<Lease>,
        permit: Permit,
        claim: Option<Claim>,
        indexes: Vec<String>,
    ) -> Self {
        Self {
            created,
            claim: claim.clone(),
            guard: EndGuard {
                runtime,
                id,
                lease,
                permit: Some(permit),
                ending: TaskEnd::NeverRan { claim, indexes },
                demanded: Vec::new(),
                handler_result: None,
            },
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.guard.id
    }
}

impl Drop for EndGuard {
    fn drop(&mut self) {
        if matches!(self.ending, TaskEnd::ByItsJob) {
            return;
        }
        let write = EndWrite {
            runtime: self.runtime.clone(),
            id: std::mem::take(&mut self.id),
            ending: std::mem::replace(&mut self.ending, TaskEnd::ByItsJob),
            demanded: std::mem::take(&mut self.demanded),
            handler_result: self.handler_result.take(),
            permit: self.permit.take(),
        };
        write_until_stored(self.runtime.clone(), self.lease.clone(), write);
    }
}

struct EndWrite {
    runtime: Arc<Runtime>,
    id: String,
    ending: TaskEnd,
    demanded: Vec<String>,
    handler_result: Option<Box<RawValue>>,
    /// Held until the write is done, so that a shutdown waits for it.
    permit: Option<Permit>,
}

impl EndWrite {
    async fn attempt(&self, ending: &TaskEnd) -> bool {
        let stored = self.store(ending).await;
        stored
            .inspect_err(|error| {
                warn_repeated("a task's end could not be stored; trying again", error)
            })
            .is_ok()
    }

    async fn store(&self, ending: &TaskEnd) -> Result<(), Error> {
        let end = |task: &mut TaskRecord| {
            task.require(&self.demanded);
            match ending {
                TaskEnd::Result(result) => {
                    task.conclude_run(result, self.handler_result.as_deref())
                }
                TaskEnd::HandedOff => task.runner = RunBy::HandedOff,
                TaskEnd::NeverRan { .. } => task.cancel(),
                TaskEnd::ByItsJob => {}
            }
            Ok(true)
        };
        let found = record::update(&self.runtime, &self.id, end).await?;
        if let TaskEnd::NeverRan { claim, indexes } = ending {
            if let Some(claim) = claim {
                claim.remove(&self.runtime).await?;
            }
            if found.is_none() {
                index::remove(&self.runtime, indexes, &self.id).await?;
            }
        }
        Ok(())
    }
}

impl FinalWrite for EndWrite {
    async fn whole(&self, _: &Runtime) -> bool {
        self.attempt(&self.ending).await
    }

    async fn brief(&self, _: &Runtime) -> bool {
        let not_kept = TaskEnd::Result(Err(Error::result_not_kept()));
        matches!(self.ending, TaskEnd::Result(_)) && self.attempt(&not_kept).await
    }

    fn drop_large_result(&mut self) {
        self.permit = None;
        (self.handler_result).take_if(|json| json.get().len() > LARGEST_RETRIED);
        if let TaskEnd::Result(Ok(result)) = &self.ending
            && !serde_json::to_vec(result).is_ok_and(|json| json.len() <= LARGEST_RETRIED)
        {
            self.ending = TaskEnd::Result(Err(Error::result_not_kept()));
        }
    }
}
