//! `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::access::{Loaded, not_found};
use crate::call::Call;
use crate::error::Error;
use crate::handler::Invocation;
use crate::input::check_answer;
use crate::runtime::Runtime;
use crate::schema;
use crate::task::record::{self, Snapshot, TaskRecord};
use crate::task::run::require_tasks;
use crate::wire::Outcome;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Method {
    Get,
    Update,
    Cancel,
}

/// It must run inside [`loading_first`](super::loading_first).
pub(crate) async fn serve(mut invocation: Invocation, method: Method) -> Result<Outcome, Error> {
    let call = &*invocation.call;
    require_tasks(&call.envelope)?;
    let id = call.envelope.name().unwrap_or_default();
    let Loaded(loaded) = (invocation.parts.extensions.remove()).ok_or_else(not_found)?;
    let task = loaded?.ok_or_else(not_found)?;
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
pub(crate) async fn cancel(runtime: &Arc<Runtime>, id: &str) -> Result<bool, Error> {
    let cancel = |task: &mut TaskRecord| {
        task.cancel();
        Ok(true)
    };
    let updated = record::update(runtime, id, cancel).await?;
    Ok(updated.is_some_and(|updated| updated.changed))
}

/// Answers to questions that are not open are ignored, as the specification asks.
fn take_answers(task: &mut TaskRecord, answers: &Value) -> Result<bool, Error> {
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
