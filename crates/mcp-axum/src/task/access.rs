//! Who may read, answer or cancel a task: its owner, if the same call would pass now.

use std::sync::Arc;

use http::request::Parts;
use serde_json::{Value, json};

use super::record::{self, TaskRecord, owner_prefix};
use crate::auth::require_all;
use crate::budget::{self, Origin};
use crate::call::Call;
use crate::config::TaskUse;
use crate::error::Error;
use crate::operation::{Chain, Next, Operation, from_fn, layered};
use crate::routing::{Catalogue, Entry};
use crate::wire::Outcome;

pub(super) fn not_found() -> Error {
    Error::unknown("task not found; it may have expired")
}

/// A request that names a task.
#[derive(Clone, Copy)]
pub(super) struct TaskRequest<'a> {
    pub(super) catalogue: &'a Catalogue,
    pub(super) call: &'a Call,
    pub(super) parts: &'a Parts,
}

impl TaskRequest<'_> {
    /// The caller's own task, as the caller may see it. Anyone else's does not exist.
    pub(super) async fn load(
        self,
        id: &str,
        purpose: TaskUse,
    ) -> Result<Option<TaskRecord>, Error> {
        if !id.starts_with(&owner_prefix(self.call.principal.as_ref())) {
            return Ok(None);
        }
        match record::load(&self.call.runtime, id).await? {
            Some(found) => self.authorize(id, found.task, purpose).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn authorize(
        self,
        id: &str,
        task: TaskRecord,
        purpose: TaskUse,
    ) -> Result<TaskRecord, Error> {
        let who = self.call.principal.as_ref();
        require_all(who, &task.scopes)?;
        let Some(name) = &task.tool else {
            return Ok(task);
        };
        let allowed = self.catalogue.for_caller(who, &self.parts.extensions);
        // Cancelling shows nothing, so one who no longer sees the tool can still stop its work.
        // One who may only read cannot stop a write.
        let is_limited = allowed.url_filter.narrows() || who.is_some_and(|who| who.is_read_only());
        let tool = if purpose == TaskUse::Cancel && !is_limited {
            self.catalogue.any_tool(who, name).await?
        } else {
            let tool = allowed.tool(name).await?.ok_or_else(not_found)?;
            (tool.spec.access).authorize(who, self.call.runtime.settings.policy)?;
            Some(tool)
        };
        let task = match tool.as_ref().filter(|tool| tool.chain.has_layers()) {
            Some(tool) => Box::pin(self.through_layers(tool, id, task)).await?,
            None => task,
        };
        match tool.filter(|tool| tool.spec.reply_budget.is_some() && purpose == TaskUse::Read) {
            Some(tool) => Box::pin(self.within_budget(&tool, id, task)).await,
            None => Ok(task),
        }
    }

    async fn within_budget(
        self,
        tool: &Entry,
        id: &str,
        mut task: TaskRecord,
    ) -> Result<TaskRecord, Error> {
        let result = task
            .result
            .as_ref()
            .and_then(|json| serde_json::from_str(json.get()).ok());
        if let Some(mut result) = result.filter(|it| budget::is_over(it, &tool.spec, self.call)) {
            let arguments = task.open_arguments(&self.call.runtime, id);
            let origin = Origin::of_stored(
                tool,
                (self.call, self.parts),
                id,
                arguments,
                task.scopes.clone(),
            );
            budget::shorten(&mut result, &tool.spec, self.call, origin).await?;
            task.result = Some(record::complete(&result)?);
        }
        Ok(task)
    }

    /// A task with no result is shown as its id, which no layer can take for a result to cache.
    async fn through_layers(
        self,
        tool: &Entry,
        id: &str,
        mut task: TaskRecord,
    ) -> Result<TaskRecord, Error> {
        let stored = match task.result_before_layers()? {
            Some(result) => result.into(),
            None => Outcome::of_type("task", &json!({"taskId": id}))?,
        };
        let arguments = task.open_arguments(&self.call.runtime, id);
        let request = (self.call, self.parts);
        let outcome = (tool.chain).recheck(request, &tool.spec.name, arguments, stored);
        let outcome = outcome.await?;
        if task.result.is_some() {
            let result = outcome.tool_result().ok_or_else(not_found)?;
            task.result = Some(record::complete(result)?);
        }
        Ok(task)
    }
}

/// The request extension that [`loading_first`] leaves for the handler.
#[derive(Clone)]
pub(super) struct Loaded(pub(super) Result<Option<TaskRecord>, Error>);

/// Loads the task that an operation names, before the layers of `chain`. Inside them, a
/// concurrency limit that the task's tool shares with the operation would wait for itself.
pub(crate) fn loading_first(catalogue: &Catalogue, purpose: TaskUse, chain: &Chain) -> Arc<Chain> {
    let catalogue = catalogue.clone();
    chain.inside(layered(from_fn(move |operation, next| {
        load(catalogue.clone(), purpose, operation, next)
    })))
}

async fn load(
    catalogue: Catalogue,
    purpose: TaskUse,
    mut operation: Operation,
    next: Next,
) -> Result<Outcome, Error> {
    let id = match operation.method() {
        "tools/call" => (operation.arguments.get("task_id"))
            .and_then(Value::as_str)
            .map(str::trim),
        _ => operation.name(),
    };
    let request = TaskRequest {
        catalogue: &catalogue,
        call: &operation.call,
        parts: &operation.parts,
    };
    let loaded = request.load(id.unwrap_or_default(), purpose).await;
    operation.parts.extensions.insert(Loaded(loaded));
    next.run(operation).await
}
