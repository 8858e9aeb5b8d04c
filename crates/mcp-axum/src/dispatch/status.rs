//! The tool that looks up a key.

use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Serving;
use crate::config::Kind;
use crate::error::Error;
use crate::routing::Tool;
use crate::state::{Key, Standing};

#[derive(Deserialize, JsonSchema)]
struct Question {
    /// The tool that was called.
    tool: String,
    /// The key that it was called with.
    idempotency_key: String,
}

#[derive(Serialize, JsonSchema)]
struct Answer {
    status: Status,
    /// The tool's result, once it is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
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
    pub fn idempotency_status(name: impl Into<String>) -> Self {
        let description = "Look up what became of an earlier call, by its tool and idempotency key. \
                           `unused`: nothing is recorded, and it is safe to send the call with this key. `running`: ask again shortly. \
                           `done`: here is its result. `unknown`: it was interrupted, and may or may not have taken effect.";
        Self::new(name, description, look_up)
            .read_only()
            .open_world(false)
    }
}

async fn look_up(
    Extension(Serving { call, server }): Extension<Serving>,
    Json(question): Json<Question>,
) -> Result<Json<Answer>, Error> {
    let (who, policy) = (call.principal.as_ref(), call.runtime.settings.policy);
    // The record holds the tool's result, so it takes the same access as the tool.
    let entry = server
        .catalogue
        .entries()
        .get(Kind::Tool, &question.tool)
        .cloned();
    let entry =
        entry.filter(|entry| entry.spec.idempotent && entry.spec.access.is_visible(who, policy));
    entry
        .ok_or_else(|| Error::not_found("idempotent tool"))?
        .spec
        .access
        .authorize(who, policy)?;

    let key = Key::new(
        who,
        &question.tool,
        &question.idempotency_key,
        Default::default(),
    )?;
    // Looked at first, so that a commit in between is seen by the read.
    let in_transaction = call.runtime.transacting.contains(&key.id);
    let (status, result) = match key.read(&call.runtime).await? {
        None if in_transaction => (Status::Running, None),
        None => (Status::Unused, None),
        Some((Standing::Running { .. }, _)) => (Status::Running, None),
        Some((Standing::Done(result), _)) => (
            Status::Done,
            Some(serde_json::from_str(result.get()).map_err(Error::internal)?),
        ),
        Some((Standing::Unknown, _)) => (Status::Unknown, None),
    };
    Ok(Json(Answer { status, result }))
}
