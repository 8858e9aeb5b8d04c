//! An entry of the log, as its readers get it.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::error::Error;
use crate::util::clock::in_rfc_3339;

/// One call, one refusal, or one change by an operator.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LogEntry {
    /// Tells it from every other entry.
    pub id: String,
    /// When it began. It is serialized in RFC 3339.
    #[serde(serialize_with = "in_rfc_3339")]
    pub at: SystemTime,
    /// What it is the entry of.
    pub kind: EntryKind,
    /// The caller's issuer.
    pub issuer: Option<String>,
    /// The caller's subject, or the name of the operator who made a change.
    pub subject: Option<String>,
    /// The caller's tenant, or the one that a change is for.
    pub tenant: Option<String>,
    /// The caller's OAuth client.
    pub client: Option<String>,
    /// Whether the caller is a [machine](crate::Principal::is_machine).
    pub is_machine: bool,
    /// The name of the tool, prompt or method, or a resource's URI template.
    pub tool: Option<String>,
    /// How it ended.
    pub outcome: CallOutcome,
    /// Why the library refused or ended it, such as `call_rate` or `switched_off`.
    pub reason: Option<String>,
    /// What was wrong with its arguments, or what an operator changed. It has no value of the
    /// caller's, and `*` for each key that the schema does not name.
    pub detail: Option<String>,
    /// How long it took. It is serialized as `durationMs`.
    #[serde(rename = "durationMs", serialize_with = "in_milliseconds")]
    pub duration: Duration,
    /// From the W3C `traceparent` in the request's `_meta` or headers.
    pub trace_id: Option<String>,
    /// Whether it got the stored result of an earlier call, and did nothing.
    pub is_replay: bool,
    /// Whether it was a preview, and so was rolled back.
    pub is_preview: bool,
    /// Whether a person approved it on the app's page.
    pub is_approved: bool,
    /// Whether it ran inside another call, such as a plan.
    pub is_step: bool,
    /// The arguments that its tool [names](crate::Tool::log_arguments).
    pub arguments: Option<Value>,
    /// Set for a gap: the number of like calls whose own entries were lost to an outage or a flood.
    /// They came within `duration` of `at`.
    pub gap: Option<u64>,
}

fn in_milliseconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_micros() as f64 / 1000.0)
}

/// What a [`LogEntry`] is the entry of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryKind {
    /// A call of a tool.
    #[default]
    Tool,
    /// A read of a resource.
    Resource,
    /// A request for a prompt.
    Prompt,
    /// A method of an extension that may write.
    Method,
    /// A request that was refused before it was read, as for its token or its size.
    Request,
    /// A transaction that a task committed.
    TaskWrite,
    /// The end of a task.
    TaskEnd,
    /// A change by an operator.
    Change,
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallOutcome {
    /// It succeeded.
    Ok,
    /// Its handler gave an error for the model to read.
    ToolError,
    /// It failed in another way, or ran out of time.
    Error,
    /// It was turned away before its handler ran.
    Refused,
    /// The client left, or it was cancelled.
    Cancelled,
    /// It stopped to ask the client something.
    InputRequired,
    /// It goes on as a task.
    Task,
    /// It succeeded as a step of a plan, which then failed.
    RolledBack,
}

impl CallOutcome {
    /// Every outcome.
    pub const ALL: &[Self] = &[
        Self::Ok,
        Self::ToolError,
        Self::Error,
        Self::Refused,
        Self::Cancelled,
        Self::InputRequired,
        Self::Task,
        Self::RolledBack,
    ];

    /// Its name as it is serialized, such as `tool_error`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ToolError => "tool_error",
            Self::Error => "error",
            Self::Refused => "refused",
            Self::Cancelled => "cancelled",
            Self::InputRequired => "input_required",
            Self::Task => "task",
            Self::RolledBack => "rolled_back",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.as_str() == name)
    }
}

impl fmt::Display for CallOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for CallOutcome {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase().replace([' ', '-'], "_");
        Self::named(&name).ok_or_else(|| {
            let all: Vec<_> = Self::ALL.iter().map(|it| it.as_str()).collect();
            let all = all.join(", ");
            Error::invalid(format!("An outcome is one of: {all}."))
        })
    }
}
