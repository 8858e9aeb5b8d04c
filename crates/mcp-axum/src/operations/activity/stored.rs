//! Entries as the store holds them.

use std::borrow::Cow;
use std::ops::Not;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallOutcome, EntryKind, LogEntry};
use crate::auth::{Principal, StoredPrincipal};
use crate::store::Format;
use crate::util::{FastMap, clock, digest};

/// An entry without its caller.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EntryFields {
    /// It orders the entries of one process within a millisecond.
    pub(crate) id: u64,
    pub(crate) at_ms: u64,
    #[serde(default, skip_serializing_if = "is_tool")]
    pub(crate) kind: EntryKind,
    pub(crate) tool: Option<Arc<str>>,
    pub(crate) outcome: CallOutcome,
    pub(crate) micros: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<Cow<'static, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace_id: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) replay: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) preview: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) approved: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) step: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<Box<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) gap: Option<u64>,
    /// Whether `tool` is only what the caller asked for, and names nothing.
    #[serde(skip)]
    pub(crate) is_unknown: bool,
    #[serde(skip)]
    pub(crate) may_write: bool,
    /// Whether a transaction has stored it, so that it is only to be counted.
    #[serde(skip)]
    pub(crate) is_stored: bool,
}

fn is_tool(kind: &EntryKind) -> bool {
    *kind == EntryKind::Tool
}

pub(super) fn next_id() -> u64 {
    static NEXT: LazyLock<AtomicU64> =
        LazyLock::new(|| AtomicU64::new(u64::from_be_bytes(digest::random()) >> 12));
    NEXT.fetch_add(1, Relaxed)
}

impl EntryFields {
    /// For something that begins now, and succeeds.
    pub(crate) fn new(kind: EntryKind, tool: Option<Arc<str>>) -> Self {
        Self {
            id: next_id(),
            at_ms: clock::now_ms(),
            kind,
            tool,
            outcome: CallOutcome::Ok,
            micros: 0,
            reason: None,
            detail: None,
            trace_id: None,
            replay: false,
            preview: false,
            approved: false,
            step: false,
            arguments: None,
            gap: None,
            is_unknown: false,
            may_write: false,
            is_stored: false,
        }
    }

    /// Its place in the log.
    pub(super) fn position(&self) -> (u64, u64) {
        (self.at_ms, self.id)
    }

    pub(super) fn known_tool(&self) -> Option<&Arc<str>> {
        self.tool.as_ref().filter(|_| !self.is_unknown)
    }
}

/// An entry with its caller, which a [`Batch`] holds only once.
#[derive(Clone)]
pub(crate) struct StoredEntry {
    pub(crate) who: Option<Principal>,
    pub(crate) fields: EntryFields,
}

/// Tells principals apart, and the clients of each.
pub(super) type CallerKey<'a> = (u64, Option<&'a str>);

impl StoredEntry {
    pub(super) fn caller(&self) -> Option<CallerKey<'_>> {
        let who = self.who.as_ref()?;
        Some((who.identity_hash(), who.client()))
    }

    /// Writes the audit event of an operator's change.
    pub(crate) fn audit(&self) {
        tracing::info!(
            target: "mcp_axum::audit",
            operator = self.who.as_ref().map(Principal::subject),
            change = self.fields.detail,
            "mcp change",
        );
    }

    pub(super) fn into_entry(self) -> LogEntry {
        let (who, fields) = (self.who.as_ref(), self.fields);
        let text = |text: Option<&str>| text.filter(|it| !it.is_empty()).map(str::to_owned);
        LogEntry {
            id: format!("{:x}-{:x}", fields.at_ms, fields.id),
            at: UNIX_EPOCH + Duration::from_millis(fields.at_ms),
            kind: fields.kind,
            issuer: text(who.map(Principal::issuer)),
            subject: text(who.map(Principal::subject)),
            tenant: text(who.and_then(Principal::tenant)),
            client: text(who.and_then(Principal::client)),
            is_machine: who.is_some_and(Principal::is_machine),
            tool: text(fields.tool.as_deref()),
            outcome: fields.outcome,
            reason: fields.reason.map(Cow::into_owned),
            detail: fields.detail,
            duration: Duration::from_micros(fields.micros),
            trace_id: fields.trace_id,
            is_replay: fields.replay,
            is_preview: fields.preview,
            is_approved: fields.approved,
            is_step: fields.step,
            arguments: fields.arguments.map(|arguments| *arguments),
            gap: fields.gap,
        }
    }
}

/// The record of several entries. Each has the index of its caller.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch<'a> {
    format: Format<1>,
    callers: Vec<StoredPrincipal>,
    lines: Vec<(Option<usize>, Cow<'a, EntryFields>)>,
}

impl<'a> Batch<'a> {
    pub(super) fn of(entries: &'a [StoredEntry]) -> Self {
        let (mut callers, mut places) = (Vec::new(), FastMap::default());
        let with_caller = |entry: &'a StoredEntry| {
            let place = entry.caller().zip(entry.who.as_ref()).map(|(key, who)| {
                *places.entry(key).or_insert_with(|| {
                    callers.push(StoredPrincipal::name_of(who));
                    callers.len() - 1
                })
            });
            (place, Cow::Borrowed(&entry.fields))
        };
        Self {
            format: Format,
            lines: entries.iter().map(with_caller).collect(),
            callers,
        }
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = StoredEntry> {
        let callers: Vec<_> = (self.callers.into_iter().map(StoredPrincipal::restore)).collect();
        self.lines
            .into_iter()
            .map(move |(place, fields)| StoredEntry {
                who: place.and_then(|place| callers.get(place).cloned()),
                fields: fields.into_owned(),
            })
    }
}
