//! A task as the store holds it, and the only way to change one.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use mcp_axum_protocol::ToolResult;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::auth::Principal;
use crate::error::Error;
use crate::runtime::{Account, Charge, Runtime, Topic};
use crate::store::{self, Format, Write};
use crate::util::clock;
use crate::wire::{Outcome, frame};

const POLL_INTERVAL_MS: u64 = 1000;
const LONGEST_MESSAGE: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(crate) format: Format<1>,
    /// The tool's scopes and those that its handler has required, which reading its result also takes.
    pub(crate) scopes: Vec<String>,
    /// Release 0.1.0 neither writes nor keeps these two.
    #[serde(default)]
    pub(crate) tool: Option<String>,
    /// Until when it counts in its owner's share of the store.
    #[serde(default)]
    pub(crate) counted_until: Option<u64>,
    pub(crate) result_size: usize,
    pub(crate) created_ms: u64,
    pub(crate) updated_ms: u64,
    pub(crate) deadline_ms: u64,
    pub(crate) expires_ms: u64,
    /// That of the instance which runs it, or none if it was handed off.
    pub(crate) lease: Option<String>,
    pub(crate) status: Status,
    pub(crate) message: Option<String>,
    pub(crate) requests: Map<String, Value>,
    /// Each request with its answer, until the runner has taken it.
    pub(crate) answers: BTreeMap<String, (Value, Value)>,
    pub(crate) result: Option<Box<RawValue>>,
    pub(crate) error: Option<Value>,
}

/// Every task id starts with its owner's prefix, so an owner's tasks can be counted, and outside
/// work can find a task by its id alone.
pub(crate) fn owner_prefix(who: Option<&Principal>) -> String {
    Account::of(who).to_hex()
}

pub(crate) fn key(id: &str) -> String {
    format!("task:{id}")
}

pub(crate) fn shortened(message: &str) -> String {
    message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned()
}

impl Stored {
    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.status, Status::Working | Status::InputRequired)
    }

    /// Adds scopes, and says whether any was new.
    pub(crate) fn require(&mut self, scopes: &[String]) -> bool {
        let before = self.scopes.len();
        for scope in scopes {
            if !self.scopes.contains(scope) {
                self.scopes.push(scope.clone());
            }
        }
        self.scopes.len() > before
    }

    pub(crate) fn set_requests(&mut self, requests: Map<String, Value>) {
        self.status = if requests.is_empty() {
            Status::Working
        } else {
            Status::InputRequired
        };
        self.requests = requests;
    }

    fn end(&mut self, status: Status, message: Option<String>) {
        (self.status, self.message) = (status, message);
        self.requests.clear();
        self.answers.clear();
    }

    pub(crate) fn cancel(&mut self) {
        self.end(Status::Cancelled, None);
    }

    pub(crate) fn fail(&mut self, error: &Error) {
        self.end(Status::Failed, Some(error.message().to_owned()));
        self.error = Some(error.to_rpc());
    }

    /// A tool error completes a task, as it does a call. Only a JSON-RPC error fails one.
    pub(crate) fn conclude(&mut self, result: &Result<ToolResult, Error>) {
        #[derive(Serialize)]
        struct Complete<'a> {
            #[serde(rename = "resultType")]
            result_type: &'static str,
            #[serde(flatten)]
            result: &'a ToolResult,
        }

        let json = result
            .clone()
            .or_else(Error::into_tool_result)
            .and_then(|result| {
                let json = to_raw_value(&Complete {
                    result_type: "complete",
                    result: &result,
                })
                .map_err(Error::internal)?;
                frame::check_size(json.get().len(), self.result_size).map(|()| json)
            });
        match json {
            Ok(json) => {
                self.end(Status::Completed, None);
                self.result = Some(json);
            }
            Err(error) => self.fail(&error),
        }
    }

    pub(crate) fn write(&self, id: &str, expected: Option<i64>) -> Result<Write, Error> {
        let lifetime =
            Duration::from_millis(self.expires_ms.saturating_sub(clock::now_ms()).max(1));
        Ok(Write::put(
            key(id),
            expected,
            serde_json::to_vec(self).map_err(Error::internal)?,
            lifetime,
        ))
    }

    /// Why nothing will ever end this task, if that is so.
    async fn lost(&self, runtime: &Runtime) -> Result<Option<Error>, Error> {
        match &self.lease {
            Some(lease) if runtime.presence.is_alive(&*runtime.store, lease).await? => Ok(None),
            Some(_) => Ok(Some(Error::task_lost())),
            None if clock::now_ms() < self.deadline_ms => Ok(None),
            None => Ok(Some(Error::cut_off(
                "task_time",
                format_args!(
                    "{:?}",
                    Duration::from_millis(self.deadline_ms - self.created_ms)
                ),
            ))),
        }
    }
}

/// A task after [`update`].
pub(crate) struct Updated {
    pub(crate) task: Stored,
    pub(crate) version: i64,
    pub(crate) changed: bool,
}

/// Applies `change`, which says whether it changed anything, unless the task has ended. A task
/// that is found to be lost is failed first, so every instance reports the same.
pub(crate) async fn update(
    runtime: &Runtime,
    id: &str,
    mut change: impl FnMut(&mut Stored) -> Result<bool, Error>,
) -> Result<Option<Updated>, Error> {
    let is_id = id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(account) = Account::of_task(id).filter(|_| is_id) else {
        return Ok(None);
    };
    loop {
        let Some(record) = runtime.store.get(&key(id)).await? else {
            return Ok(None);
        };
        let mut task: Stored = store::decode(&record)?;
        let lost = if task.has_ended() {
            None
        } else {
            task.lost(runtime).await?
        };
        if let Some(error) = &lost {
            task.fail(error);
        } else if task.has_ended() || !change(&mut task)? {
            return Ok(Some(Updated {
                task,
                version: record.version,
                changed: false,
            }));
        }
        task.updated_ms = clock::now_ms().max(task.updated_ms);
        let left = Duration::from_millis(task.expires_ms.saturating_sub(task.updated_ms));
        let until = *task
            .counted_until
            .get_or_insert_with(|| runtime.usage.until(left));
        let write = task.write(id, Some(record.version))?;
        let growth = Charge::change(until, &record.value, write.value());
        if runtime.usage.write(account, &write, growth).await? {
            runtime.hub.publish(Topic::task(id));
            return Ok(Some(Updated {
                task,
                version: write.version().unwrap_or_default(),
                changed: lost.is_none(),
            }));
        }
    }
}

pub(crate) async fn load(runtime: &Runtime, id: &str) -> Result<Option<Updated>, Error> {
    update(runtime, id, |_| Ok(false)).await
}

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
    pub(crate) fn of(id: &str, task: Stored) -> Self {
        let time = |ms: u64| {
            Timestamp::from_millisecond(ms.cast_signed())
                .unwrap_or_default()
                .to_string()
        };
        Self {
            task_id: id.to_owned(),
            status: task.status,
            status_message: task.message,
            created_at: time(task.created_ms),
            last_updated_at: time(task.updated_ms),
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
