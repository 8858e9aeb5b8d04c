//! A task as the store holds it.

pub(crate) mod index;
pub(crate) mod job;
mod snapshot;
mod update;

use std::collections::BTreeMap;
use std::time::Duration;

use mcp_axum_protocol::ToolResult;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
pub(crate) use snapshot::Snapshot;
pub(crate) use update::{Updated, load, time_until_room, update};

use crate::auth::{Principal, StoredPrincipal};
use crate::error::Error;
use crate::runtime::{Account, Runtime};
use crate::store::{Format, Table, Write};
use crate::telemetry::Ending;
use crate::util::text::truncated;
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
    /// Whether a long result will be read in parts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_budget: bool,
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
    Account::without_tenant(who).to_hex()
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
    truncated(message, LONGEST_MESSAGE).to_owned()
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
            && frame::check_stored_size(before, self.result_size, self.has_budget).is_ok()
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
                frame::check_stored_size(&json, self.result_size, self.has_budget).map(|()| json)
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
}
