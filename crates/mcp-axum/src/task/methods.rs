//! `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::auth::require_all;
use crate::call::Call;
use crate::config::Spec;
use crate::error::Error;
use crate::input::check_answer;
use crate::runtime::Runtime;
use crate::schema;
use crate::task::record::{self, Snapshot, Stored, owner_prefix};
use crate::task::run::require_tasks;
use crate::wire::Outcome;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Method {
    Get,
    Update,
    Cancel,
}

/// The caller's own task. Anyone else's does not exist.
pub(crate) async fn find(call: &Call, id: &str) -> Result<Option<Stored>, Error> {
    if !id.starts_with(&owner_prefix(call.principal.as_ref())) {
        return Ok(None);
    }
    Ok(record::load(&call.runtime, id)
        .await?
        .map(|found| found.task))
}

/// The tools that a caller sees now.
pub(crate) trait Tools: Send + Sync {
    fn spec(&self, name: &str) -> impl Future<Output = Result<Option<Arc<Spec>>, Error>> + Send;

    /// Whether the caller has asked for only some.
    fn are_narrowed(&self) -> bool;
}

pub(super) fn not_found() -> Error {
    Error::unknown("task not found; it may have expired")
}

/// Refuses a caller whose call to the task's tool would now be refused.
pub(crate) async fn authorize(call: &Call, task: &Stored, tools: &impl Tools) -> Result<(), Error> {
    let (who, policy) = (call.principal.as_ref(), call.runtime.settings.policy);
    require_all(who, &task.scopes)?;
    let Some(name) = &task.tool else {
        return Ok(());
    };
    let tool = tools.spec(name).await?;
    tool.ok_or_else(not_found)?.access.authorize(who, policy)
}

/// Cancelling shows nothing, so one who has lost the tool can still stop its work.
pub(crate) async fn authorize_cancel(
    call: &Call,
    task: &Stored,
    tools: &impl Tools,
) -> Result<(), Error> {
    match tools.are_narrowed() {
        true => authorize(call, task, tools).await,
        false => require_all(call.principal.as_ref(), &task.scopes),
    }
}

pub(crate) async fn serve(
    call: Arc<Call>,
    method: Method,
    tools: impl Tools,
) -> Result<Outcome, Error> {
    let call = &*call;
    require_tasks(&call.envelope)?;
    let id = call.envelope.name().unwrap_or_default();
    let task = find(call, id).await?.ok_or_else(not_found)?;
    match method {
        Method::Cancel => authorize_cancel(call, &task, &tools).await?,
        Method::Get | Method::Update => authorize(call, &task, &tools).await?,
    }
    match method {
        Method::Get => return Outcome::complete(&Snapshot::of(id, task)),
        Method::Update => answer(call, id).await?,
        Method::Cancel => drop(cancel(&call.runtime, id).await?),
    }
    Outcome::complete(&json!({}))
}

/// Gives the task the answers that came with the call.
pub(super) async fn answer(call: &Call, id: &str) -> Result<(), Error> {
    let answers = call.envelope.input_responses();
    let answers =
        answers.ok_or_else(|| Error::bad_params("`params.inputResponses` is required"))?;
    let answers = schema::parse_object("params.inputResponses", answers)?;
    record::update(&call.runtime, id, |task| take_answers(task, &answers))
        .await
        .map(drop)
}

/// Says whether it was this that ended the task.
pub(crate) async fn cancel(runtime: &Runtime, id: &str) -> Result<bool, Error> {
    let cancel = |task: &mut Stored| {
        task.cancel();
        Ok(true)
    };
    let updated = record::update(runtime, id, cancel).await?;
    Ok(updated.is_some_and(|updated| updated.changed))
}

/// Answers to questions that are not open are ignored, as the specification asks.
fn take_answers(task: &mut Stored, answers: &Value) -> Result<bool, Error> {
    let (answered, open): (Map<_, _>, Map<_, _>) = std::mem::take(&mut task.requests)
        .into_iter()
        .partition(|(key, _)| answers.get(key).is_some());
    task.set_requests(open);
    for (key, request) in &answered {
        check_answer(key, request, &answers[key])?;
        task.answers
            .insert(key.clone(), (request.clone(), answers[key].clone()));
    }
    Ok(!answered.is_empty())
}
