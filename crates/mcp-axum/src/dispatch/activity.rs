//! What the path of a request tells the activity log.

use std::sync::Arc;

use super::path::Request;
use crate::call::REPLAYED;
use crate::config::{self, Consent, Spec};
use crate::error::Error;
use crate::operation::Operation;
use crate::operations::activity::{EntryFields, EntryKind, PendingEntry, Recorder, keep_arguments};
use crate::schema::Faults;
use crate::telemetry::trace_id;
use crate::util::text::truncated;
use crate::wire::Outcome;

const LONGEST_NAME: usize = 128;
const LONGEST_DETAIL: usize = 500;

/// Starts the log entry of a request for `entry`, unless its method is not logged, as lists are not.
pub(super) fn begin(
    recorder: &Arc<Recorder>,
    request: &Request,
    entry: Option<&Spec>,
) -> Option<Arc<PendingEntry>> {
    let envelope = &request.envelope;
    let may_write = entry.is_some_and(|entry| entry.access.writes);
    let kind = match envelope.method() {
        "tools/call" => EntryKind::Tool,
        "resources/read" => EntryKind::Resource,
        "prompts/get" => EntryKind::Prompt,
        _ if may_write && entry?.kind == config::Kind::Method => EntryKind::Method,
        _ => return None,
    };
    // A URI that matches no template can hold arguments.
    let asked = || envelope.name().filter(|_| kind != EntryKind::Resource);
    let name = (entry.map(|entry| entry.name.clone()))
        .or_else(|| asked().map(|name| truncated(name, LONGEST_NAME).into()));
    let mut fields = EntryFields::new(kind, name);
    (fields.may_write, fields.is_unknown) = (may_write, entry.is_none());
    fields.trace_id = trace_id(envelope, &request.parts.headers);
    if let Some(step) = &request.step {
        (fields.step, fields.preview) = (true, step.unit.is_preview());
        fields.approved = step.consent == Consent::Approved && !fields.preview;
    }
    Some(PendingEntry::new(recorder, request.who.as_ref(), fields))
}

pub(super) fn note_arguments(log_entry: &PendingEntry, entry: &Spec, operation: &Operation) {
    log_entry.note(|fields| {
        fields.preview = operation.is_preview();
        fields.arguments = keep_arguments(entry, &operation.arguments);
    });
}

pub(super) fn note_faults(log_entry: &PendingEntry, faults: &Faults) {
    log_entry
        .note(|fields| fields.detail = Some(truncated(&faults.masked, LONGEST_DETAIL).to_owned()));
}

pub(super) fn note_result(log_entry: &PendingEntry, result: &Result<Outcome, Error>) {
    let result = result.as_ref().ok().and_then(Outcome::tool_result);
    if result.is_some_and(|result| result.meta.contains_key(REPLAYED)) {
        log_entry.note(|fields| fields.replay = true);
    }
}
