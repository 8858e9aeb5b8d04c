//! The tool that looks up a key.

use std::sync::Arc;

use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Server;
use super::oversight::recheck_steps;
use crate::budget::{self, Origin};
use crate::call::{REPLAYED, replay};
use crate::error::Error;
use crate::handler::{Invocation, Running};
use crate::operation::{Chain, Operation};
use crate::routing::Tool;
use crate::state::{Key, KeyState};

#[derive(Deserialize, JsonSchema)]
struct Question {
    /// The tool that was called.
    tool: String,
    /// The key that it was called with.
    idempotency_key: String,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Answer {
    status: Status,
    /// The tool's result, once it is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Unused,
    Running,
    Done,
    Unknown,
}

impl<S: Clone + Send + Sync + 'static> Tool<S> {
    /// A tool that tells a caller what became of one of its own calls to an
    /// [`idempotent`](Self::idempotent) tool: `unused`, `running`, `done` or `unknown`.
    ///
    /// A result passes through the layers of its tool, as a replay does.
    pub fn idempotency_status(name: impl Into<String>) -> Self {
        let description = "Look up what became of an earlier call, by its tool and idempotency key. \
                           `unused`: nothing is recorded, and it is safe to send the call with this key. `running`: ask again shortly. \
                           `done`: here is its result. `unknown`: it was interrupted, and may or may not have taken effect.";
        Self::new(name, description, answer)
            .looking_up_keys()
            .read_only()
            .open_world(false)
    }
}

/// What the status tool's handler answers with.
#[derive(Clone)]
struct Found(Result<Answer, Error>);

async fn answer(
    Extension(Found(found)): Extension<Found>,
    _: Json<Question>,
) -> Result<Json<Answer>, Error> {
    found.map(Json)
}

/// Looks the key up before the status tool's own layers. Inside them, a concurrency limit that the
/// two tools share would wait for itself.
pub(super) fn after_looking_up(server: Arc<Server>, chain: Arc<Chain>) -> Arc<Chain> {
    let start = move |mut invocation: Invocation, _: &()| -> Running {
        let (server, chain) = (server.clone(), chain.clone());
        Box::pin(async move {
            let found = look_up(&server, &invocation).await;
            invocation.parts.extensions.insert(Found(found));
            Operation::before(chain, invocation).advance().await
        })
    };
    Chain::new(Arc::default(), Arc::new(start))
}

async fn look_up(server: &Arc<Server>, invocation: &Invocation) -> Result<Answer, Error> {
    let question =
        Question::deserialize(&invocation.arguments).map_err(Error::invalid_arguments)?;
    let (runtime, who) = (&server.runtime, invocation.call.principal.as_ref());
    let policy = runtime.settings.policy;
    // The record holds the tool's result, so it takes the same access as the tool.
    let allowed = server
        .catalogue
        .for_caller(who, &invocation.parts.extensions);
    let entry = (allowed.tool(&question.tool).await?)
        .filter(|entry| entry.spec.idempotent)
        .ok_or_else(|| Error::not_found("idempotent tool"))?;
    entry.spec.access.authorize(who, policy)?;

    let key = Key::new(
        who,
        &question.tool,
        &question.idempotency_key,
        Default::default(),
    )?;
    // Looked at first, so that a commit in between is seen by the read.
    let in_transaction = runtime.keys_in_transaction.contains(&key.id);
    let stored = key.read(runtime, who).await?;
    let (status, result) = match stored.as_ref().map(|stored| (&stored.standing, stored)) {
        None if in_transaction => (Status::Running, None),
        None => (Status::Unused, None),
        Some((KeyState::Running { .. }, _)) => (Status::Running, None),
        Some((KeyState::Unknown, _)) => (Status::Unknown, None),
        Some((KeyState::Done(result), stored)) => {
            let arguments = key
                .arguments_in(runtime, stored)
                .unwrap_or_else(|| json!({}));
            let (request, tool) = ((&*invocation.call, &*invocation.parts), &entry.spec.name);
            let mut replayed = replay(result)?;
            if entry.spec.oversight.runs_plans {
                replayed = recheck_steps(request, &arguments, replayed).await?;
            }
            let outcome = (entry.chain).recheck(request, tool, arguments.clone(), replayed);
            let mut result = outcome.await?.tool_result().cloned().unwrap_or_default();
            result.meta.remove(REPLAYED);
            if budget::is_over(&result, &entry.spec, request.0) {
                let origin =
                    Origin::of_stored(&entry, request, &key.id, arguments, stored.scopes.clone());
                budget::shorten(&mut result, &entry.spec, request.0, origin).await?;
            }
            (Status::Done, Some(json!(result)))
        }
    };
    Ok(Answer { status, result })
}
