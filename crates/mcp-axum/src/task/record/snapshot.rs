use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Status, TaskRecord};
use crate::error::Error;
use crate::util::clock::rfc_3339;
use crate::wire::Outcome;

const POLL_INTERVAL_MS: u64 = 1000;

/// A task as its client sees it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Snapshot {
    task_id: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_message: Option<String>,
    created_at: String,
    last_updated_at: String,
    ttl_ms: u64,
    poll_interval_ms: u64,
    #[serde(skip_serializing_if = "Map::is_empty")]
    input_requests: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

impl Snapshot {
    pub(crate) fn of(id: &str, task: TaskRecord) -> Self {
        Self {
            task_id: id.to_owned(),
            status: task.status,
            status_message: task.message,
            created_at: rfc_3339(task.created_ms),
            last_updated_at: rfc_3339(task.updated_ms),
            ttl_ms: task.expires_ms - task.created_ms,
            poll_interval_ms: POLL_INTERVAL_MS,
            input_requests: task.requests,
            result: task.result,
            error: task.error,
        }
    }

    /// The result that answers a call, which leaves the details to `tasks/get`.
    pub(crate) fn into_created(self) -> Result<Outcome, Error> {
        Outcome::of_type(
            "task",
            &Self {
                input_requests: Map::new(),
                result: None,
                error: None,
                ..self
            },
        )
    }
}
