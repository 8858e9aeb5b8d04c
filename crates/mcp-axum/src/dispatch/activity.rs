//! What the path of a request tells the activity log.

use std::sync::Arc;

use super::path::Request;
use crate::call::REPLAYED;
use crate::config::{self, Consent, Spec};
use crate::error::Error;
use crate::operation::Operation;
use crate::operations::activity::{Draft, Kind, Line, Recorder, keep_arguments};
use crate::telemetry::trace_id;
use crate::wire::Outcome;

const LONGEST_NAME: usize = 128;
const LONGEST_DETAIL: usize = 500;

fn cut(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}

/// Starts the entry of a request for `entry`, unless it is one that only finds its way, as a list does.
pub(super) fn begin(
    recorder: &Arc<Recorder>,
    request: &Request,
    entry: Option<&Spec>,
) -> Option<Arc<Draft>> {
    let envelope = &request.envelope;
    let may_write = entry.is_some_and(|entry| entry.access.writes);
    let kind = match envelope.method() {
        "tools/call" => Kind::Tool,
        "resources/read" => Kind::Resource,
        "prompts/get" => Kind::Prompt,
        _ if may_write && entry?.kind == config::Kind::Method => Kind::Method,
        _ => return None,
    };
    // A URI that matches no template can hold arguments.
    let asked = || envelope.name().filter(|_| kind != Kind::Resource);
    let name = (entry.map(|entry| entry.name.clone()))
        .or_else(|| asked().map(|name| cut(name, LONGEST_NAME).into()));
    let mut line = Line::new(kind, name);
    (line.may_write, line.is_unknown) = (may_write, entry.is_none());
    line.trace_id = trace_id(envelope, &request.parts.headers);
    if let Some(step) = &request.step {
        (line.step, line.preview) = (true, step.unit.is_preview());
        line.approved = step.consent == Consent::Approved && !line.preview;
    }
    Some(Draft::new(recorder, request.who.as_ref(), line))
}

pub(super) fn note_arguments(draft: &Draft, admitted: &Result<Operation, Error>) {
    draft.note(|line| match admitted {
        Ok(operation) => {
            line.preview = operation.is_preview();
            let tool = operation.call.spec.as_ref();
            line.arguments = tool.and_then(|tool| keep_arguments(tool, &operation.arguments));
        }
        // The faults that a schema finds quote no value. Those of a handler's type could.
        Err(error) => {
            let faults = error.message().strip_prefix("Invalid arguments: ");
            line.detail = faults.map(|faults| cut(faults, LONGEST_DETAIL).to_owned());
        }
    });
}

pub(super) fn note_result(draft: &Draft, result: &Result<Outcome, Error>) {
    let result = result.as_ref().ok().and_then(Outcome::tool_result);
    if result.is_some_and(|result| result.meta.contains_key(REPLAYED)) {
        draft.note(|line| line.replay = true);
    }
}
