//! A task as the store holds it, and the only way to change one.

pub(crate) mod index;
pub(crate) mod job;
mod snapshot;

use std::collections::BTreeMap;
use std::time::Duration;

use mcp_axum_protocol::ToolResult;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
pub(crate) use snapshot::{Snapshot, time};

use crate::auth::{Principal, StoredPrincipal};
use crate::error::Error;
use crate::runtime::{Account, Charge, Runtime, Topic};
use crate::store::{self, Format, Table, Write};
use crate::telemetry::{self, Ending};
use crate::util::{clock, digest, hex};
use crate::wire::frame;

pub(crate) const PREFIX: &str = "task:";
const LONGEST_MESSAGE: usize = 1024;

/// How a task stands. The last three never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It is running, or waits for an instance or a worker.
    Working,
    /// It waits for its client's answer.
    InputRequired,
    /// It has a result, which may be a tool error.
    Completed,
    /// It ended with a JSON-RPC error.
    Failed,
    /// It was stopped.
    Cancelled,
}

impl Status {
    pub(crate) fn is_final(self) -> bool {
        !matches!(self, Self::Working | Self::InputRequired)
    }
}

/// Who is to end a task.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunBy {
    /// Whichever instance holds the claim on its job.
    Job,
    /// The instance that has this lease.
    #[serde(untagged)]
    Instance(String),
    /// A worker of the app's own queue.
    #[serde(untagged)]
    HandedOff,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    pub(crate) format: Format<1>,
    /// The tool's scopes and those that its handler has required, which reading its result also takes.
    pub(crate) scopes: Vec<String>,
    /// An older record may lack these four.
    #[serde(default)]
    pub(crate) owner: Option<StoredPrincipal>,
    /// How far it has come and its total, for a call that waits on it.
    #[serde(default)]
    pub(crate) progress: Option<(f64, Option<f64>)>,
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
    #[serde(alias = "lease")]
    pub(crate) runner: RunBy,
    pub(crate) status: Status,
    pub(crate) message: Option<String>,
    pub(crate) requests: Map<String, Value>,
    /// Each request with its answer, until the runner has taken it for good.
    pub(crate) answers: BTreeMap<String, (Value, Value)>,
    pub(crate) result: Option<Box<RawValue>>,
    pub(crate) error: Option<Value>,
    /// For its tool's layers to judge a reader by: sealed text, or an object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<Value>,
    /// The handler's result, if the layers made another of it. Each reader's layers start from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) handler_result: Option<Box<RawValue>>,
    /// Set by the change that ends it, for the audit event.
    #[serde(skip)]
    pub(crate) ending: Option<Ending>,
}

/// Every task id starts with its owner's prefix, so an owner's tasks can be counted, and outside
/// work can find a task by its id alone.
pub(crate) fn owner_prefix(who: Option<&Principal>) -> String {
    Account::of(who).to_hex()
}

/// An owner's newer tasks sort first. The rest is random, since an id is all that guards an
/// anonymous caller's task.
pub(crate) fn new_id(who: Option<&Principal>) -> String {
    let age = !((clock::now_ms() / 1000) as u32);
    format!(
        "{}{age:08x}{}",
        owner_prefix(who),
        hex::encode(digest::random::<12>())
    )
}

fn tasks(runtime: &Runtime) -> Table<'_, TaskRecord> {
    Table::new(&*runtime.store, PREFIX)
}

pub(crate) fn shortened(message: &str) -> String {
    message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned()
}

/// A result as a task has it.
pub(crate) fn complete(result: &ToolResult) -> Result<Box<RawValue>, Error> {
    #[derive(Serialize)]
    struct Complete<'a> {
        #[serde(rename = "resultType")]
        result_type: &'static str,
        #[serde(flatten)]
        result: &'a ToolResult,
    }

    let result_type = "complete";
    to_raw_value(&Complete {
        result_type,
        result,
    })
    .map_err(Error::internal)
}

fn sealing_context(id: &str) -> digest::Digest {
    digest::of(&[b"task arguments", id.as_bytes()])
}

impl TaskRecord {
    /// A job's arguments are in the store unsealed anyway, and must outlast a restart even where
    /// the sealing key does not.
    pub(crate) fn keep_arguments(
        &mut self,
        runtime: &Runtime,
        id: &str,
        arguments: &Value,
    ) -> Result<(), Error> {
        self.arguments = Some(match self.runner {
            RunBy::Job => arguments.clone(),
            RunBy::Instance(_) | RunBy::HandedOff => {
                let (context, json) = (sealing_context(id), arguments.to_string());
                (runtime
                    .sealer
                    .seal(&context, Duration::MAX, json.as_bytes())?)
                .into()
            }
        });
        Ok(())
    }

    /// An empty object if none were kept, or they no longer open.
    pub(crate) fn open_arguments(&self, runtime: &Runtime, id: &str) -> Value {
        let opened = match &self.arguments {
            Some(Value::String(sealed)) => (runtime.sealer.open(&sealing_context(id), sealed))
                .and_then(|json| serde_json::from_slice(&json).ok()),
            plain => plain.clone(),
        };
        opened.unwrap_or_else(|| Map::new().into())
    }

    pub(crate) fn result_before_layers(&self) -> Result<Option<ToolResult>, Error> {
        let json = self.handler_result.as_ref().or(self.result.as_ref());
        json.map(|json| serde_json::from_str(json.get()).map_err(Error::internal))
            .transpose()
    }

    /// As [`conclude`](Self::conclude), with the result that the layers were given.
    pub(crate) fn conclude_run(
        &mut self,
        result: &Result<ToolResult, Error>,
        handler_result: Option<&RawValue>,
    ) {
        self.conclude(result);
        if let (Ok(result), Some(before)) = (result, handler_result)
            && self.status == Status::Completed
            && self.arguments.is_some()
            && before.get().len() <= self.result_size
            && serde_json::to_string(result).is_ok_and(|after| after != before.get())
        {
            self.handler_result = Some(before.to_owned());
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.status.is_final()
    }

    /// For a tool that hands off: whether the task no longer depends on its first instance, or
    /// needs its client before it can go on.
    pub(crate) fn is_acknowledged(&self) -> bool {
        self.runner == RunBy::HandedOff || self.status != Status::Working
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

    fn end(&mut self, status: Status, message: Option<String>, ending: Ending) {
        (self.status, self.message, self.ending) = (status, message, Some(ending));
        self.requests.clear();
        self.answers.clear();
    }

    pub(crate) fn cancel(&mut self) {
        self.end(Status::Cancelled, None, Ending::failed(&Error::cancelled()));
    }

    pub(crate) fn fail(&mut self, error: &Error) {
        self.end(
            Status::Failed,
            Some(error.message().to_owned()),
            Ending::failed(error),
        );
        self.error = Some(error.to_rpc());
    }

    /// A tool error completes a task, as it does a call. Only a JSON-RPC error fails one.
    pub(crate) fn conclude(&mut self, result: &Result<ToolResult, Error>) {
        let json = result
            .clone()
            .or_else(Error::into_tool_result)
            .and_then(|result| {
                let json = complete(&result)?;
                frame::check_size(json.get().len(), self.result_size).map(|()| json)
            });
        match json {
            Ok(json) => {
                let is_ok = result.as_ref().is_ok_and(|result| !result.is_error);
                self.end(
                    Status::Completed,
                    None,
                    if is_ok {
                        Ending::OK
                    } else {
                        Ending::plain("tool_error")
                    },
                );
                self.result = Some(json);
            }
            Err(error) => self.fail(&error),
        }
    }

    pub(crate) fn write(
        &self,
        runtime: &Runtime,
        id: &str,
        expected: Option<i64>,
    ) -> Result<Write, Error> {
        let lifetime =
            Duration::from_millis(self.expires_ms.saturating_sub(clock::now_ms()).max(1));
        tasks(runtime).put(id, expected, self, lifetime)
    }

    /// The error to fail it with, if its instance has died or its deadline has passed.
    async fn lost(&self, runtime: &Runtime) -> Result<Option<Error>, Error> {
        match &self.runner {
            RunBy::Instance(lease) if runtime.leases.is_alive(&*runtime.store, lease).await? => {
                Ok(None)
            }
            RunBy::Instance(_) => Ok(Some(Error::task_lost())),
            _ if clock::now_ms() < self.deadline_ms => Ok(None),
            RunBy::Job | RunBy::HandedOff => Ok(Some(Error::cut_off(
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
    pub(crate) task: TaskRecord,
    pub(crate) version: i64,
    pub(crate) changed: bool,
}

/// Applies `change`, which says whether it changed anything, unless the task has ended. A task
/// that is found to be lost is failed first, so every instance reports the same.
pub(crate) async fn update(
    runtime: &Runtime,
    id: &str,
    mut change: impl FnMut(&mut TaskRecord) -> Result<bool, Error>,
) -> Result<Option<Updated>, Error> {
    let is_id = id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some(account) = Account::of_task(id).filter(|_| is_id) else {
        return Ok(None);
    };
    loop {
        // As bytes, since the owner's share is charged for the difference in size.
        let Some(record) = runtime.store.get(&[PREFIX, id].concat()).await? else {
            return Ok(None);
        };
        let mut task: TaskRecord = store::decode(&record)?;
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
        let write = task.write(runtime, id, Some(record.version))?;
        let growth = Charge::change(until, &record.value, write.value());
        if runtime.usage.write(account, &write, growth).await? {
            runtime.hub.publish(Topic::task(id));
            if let Some(ending) = task.ending.take() {
                let who = task.owner.clone().map(StoredPrincipal::restore);
                telemetry::task_ended(who.as_ref(), task.tool.as_deref(), ending);
                index::close(runtime, id).await;
            }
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

/// If the owner has `most` tasks: how long until one of them expires, which makes room for another.
pub(crate) async fn time_until_room(
    runtime: &Runtime,
    owner: &str,
    most: usize,
) -> Result<Option<Duration>, Error> {
    /// Tools can have different `task_time`s, so the very oldest need not be the first to expire.
    const OLDEST_READ: usize = 8;
    let prefix = [PREFIX, owner].concat();
    let owned = Table::<TaskRecord>::new(&*runtime.store, &prefix);
    if most == usize::MAX || owned.count().await? < most as u64 {
        return Ok(None);
    }
    let mut soonest = None;
    for id in owned.ids("", most).await?.iter().rev().take(OLDEST_READ) {
        let expires_ms = owned.get(id).await?.map_or(0, |row| row.value.expires_ms);
        soonest = Some(expires_ms.min(soonest.unwrap_or(u64::MAX)));
    }
    let left = soonest.unwrap_or(0).saturating_sub(clock::now_ms());
    Ok(Some(Duration::from_millis(left.max(1000))))
}
