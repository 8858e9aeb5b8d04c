//! The entry of a call that is under way.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::stored::next_id;
use super::{CallOutcome, EntryFields, EntryKind, Recorder, StoredEntry};
use crate::auth::Principal;
use crate::config::Spec;
use crate::error::Error;
use crate::store::Write;
use crate::telemetry::Ending;
use crate::util::text::truncated;

const LONGEST_ARGUMENT: usize = 256;

/// It is logged when the last of its holders lets go: the request, or the transaction that it is in.
pub(crate) struct PendingEntry {
    recorder: Arc<Recorder>,
    who: Option<Principal>,
    started: Instant,
    state: Mutex<State>,
}

struct State {
    /// Is taken when it is logged.
    fields: Option<EntryFields>,
    has_ended: bool,
    has_reached_handler: bool,
    transaction: Transaction,
}

#[derive(PartialEq)]
enum Transaction {
    None,
    Open,
    /// With the entry in it. After an outage, it only may have been.
    Committed,
}

impl PendingEntry {
    pub(crate) fn new(
        recorder: &Arc<Recorder>,
        who: Option<&Principal>,
        fields: EntryFields,
    ) -> Arc<Self> {
        Arc::new(Self {
            recorder: recorder.clone(),
            who: who.cloned(),
            started: Instant::now(),
            state: Mutex::new(State {
                fields: Some(fields),
                has_ended: false,
                has_reached_handler: false,
                transaction: Transaction::None,
            }),
        })
    }

    pub(crate) fn note(&self, change: impl FnOnce(&mut EntryFields)) {
        self.state.lock().fields.as_mut().map(change);
    }

    pub(crate) fn reach_handler(&self) {
        self.state.lock().has_reached_handler = true;
    }

    /// The first ending counts.
    pub(crate) fn end(&self, ending: Ending) {
        self.end_in(&mut self.state.lock(), ending);
    }

    fn end_in(&self, state: &mut State, ending: Ending) {
        let Some(fields) = state.fields.as_mut().filter(|_| !state.has_ended) else {
            return;
        };
        state.has_ended = true;
        fields.micros = self.started.elapsed().as_micros() as u64;
        fields.reason = fields.reason.take().or(ending.reason.map(Into::into));
        fields.outcome = match CallOutcome::named(ending.outcome).unwrap_or(CallOutcome::Ok) {
            CallOutcome::ToolError | CallOutcome::Error if !state.has_reached_handler => {
                CallOutcome::Refused
            }
            outcome => outcome,
        };
    }

    /// Notes that the entry is to commit with a transaction, and says whether that is news.
    pub(crate) fn join_transaction(&self) -> bool {
        let before = std::mem::replace(&mut self.state.lock().transaction, Transaction::Open);
        before != Transaction::Open
    }

    /// The write that stores the entry, as it will be true once the transaction has committed.
    pub(crate) fn write(&self) -> Result<Write, Error> {
        let state = self.state.lock();
        let mut fields =
            (state.fields.clone()).ok_or_else(|| Error::internal("the call is logged"))?;
        fields.outcome = CallOutcome::Ok;
        if !state.has_ended {
            fields.micros = self.started.elapsed().as_micros() as u64;
        }
        let who = self.who.clone();
        self.recorder.write_for(&StoredEntry { who, fields })
    }

    pub(crate) fn committed(&self) {
        self.state.lock().transaction = Transaction::Committed;
    }
}

impl Drop for PendingEntry {
    fn drop(&mut self) {
        let state = &mut *self.state.lock();
        self.end_in(state, Ending::CANCELLED);
        let Some(mut fields) = state.fields.take() else {
            return;
        };
        match (&state.transaction, fields.outcome) {
            (Transaction::Committed, CallOutcome::Ok | CallOutcome::Cancelled) => {
                (fields.outcome, fields.is_stored) = (CallOutcome::Ok, true);
            }
            // The caller was told something else than that the write happened, which gets an entry too.
            (Transaction::Committed, _) => fields.id = next_id(),
            _ if fields.kind == EntryKind::TaskWrite => return,
            (Transaction::Open, CallOutcome::Ok) if !fields.preview => {
                fields.outcome = CallOutcome::RolledBack
            }
            _ => {}
        }
        let who = self.who.clone();
        self.recorder.add(StoredEntry { who, fields });
    }
}

/// The arguments that the tool has named for the log. A long one is cut, as text.
pub(crate) fn keep_arguments(tool: &Spec, arguments: &Value) -> Option<Box<Value>> {
    let kept = tool.logged_arguments.iter().filter_map(|path| {
        let nested = || path.split('.').try_fold(arguments, |at, name| at.get(name));
        let value = arguments.get(path).or_else(nested)?;
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        let value = match text.len() > LONGEST_ARGUMENT {
            true => format!("{}…", truncated(&text, LONGEST_ARGUMENT)).into(),
            false => value.clone(),
        };
        Some((path.clone(), value))
    });
    let kept: Map<_, _> = kept.collect();
    (!kept.is_empty()).then(|| Box::new(kept.into()))
}
