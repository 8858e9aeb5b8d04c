//! What the path of a request tells the activity log.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::path::Request;
use crate::call::REPLAYED;
use crate::config::{self, Consent, Spec};
use crate::error::Error;
use crate::operation::Operation;
use crate::operations::activity::{Draft, EntryKind, Line, Recorder, keep_arguments};
use crate::routing::Entry;
use crate::telemetry::trace_id;
use crate::wire::{Envelope, Outcome};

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
        "tools/call" => EntryKind::Tool,
        "resources/read" => EntryKind::Resource,
        "prompts/get" => EntryKind::Prompt,
        _ if may_write && entry?.kind == config::Kind::Method => EntryKind::Method,
        _ => return None,
    };
    // A URI that matches no template can hold arguments.
    let asked = || envelope.name().filter(|_| kind != EntryKind::Resource);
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

pub(super) fn note_arguments(
    draft: &Draft,
    (entry, envelope): (&Entry, &Envelope),
    prepared: &Result<Operation, Error>,
) {
    draft.note(|line| match prepared {
        Ok(operation) => {
            line.preview = operation.is_preview();
            line.arguments = keep_arguments(&entry.spec, &operation.arguments);
        }
        Err(error) => {
            let faults = error.message().strip_prefix("Invalid arguments: ");
            line.detail = faults.map(
                |faults| match has_quote_in_a_key(envelope.raw_arguments()) {
                    true => "the arguments do not fit, and a key has a quote mark or an escape"
                        .to_owned(),
                    false => without_keys(cut(faults, LONGEST_DETAIL), &entry.listed.current),
                },
            );
        }
    });
}

/// A fault's text would not show where such a key ends. JSON that is sent inside a string counts too.
fn has_quote_in_a_key(json: &str) -> bool {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"\s*:?"#).expect("it is valid"));
    STRING
        .find_iter(json)
        .map(|found| found.as_str())
        .any(|text| (text.ends_with(':') || text.contains('{')) && text.contains(['`', '\'', '\\']))
}

/// The faults that a schema finds quote no value, but their paths have a map's keys and a list's
/// indexes. Each name that the tool's `listing` lacks becomes `*`, unless it may be a misspelt argument.
fn without_keys(faults: &str, listing: &str) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"`[^`]*`?|\B'[^']*'?|"[^"]*"?"#).expect("it is valid"));
    let is_word = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
    };
    let masked = QUOTED.replace_all(faults, |found: &Captures<'_>| {
        let (quote, rest) = found[0].split_at(1);
        let names = rest
            .trim_end_matches(quote)
            .split('.')
            .enumerate()
            .map(|(depth, name)| {
                let is_kept =
                    listing.contains(&format!("\"{name}\"")) || (depth == 0 && is_word(name));
                if is_kept { name } else { "*" }
            });
        format!("{quote}{}{quote}", names.collect::<Vec<_>>().join("."))
    });
    masked.into_owned()
}

pub(super) fn note_result(draft: &Draft, result: &Result<Outcome, Error>) {
    let result = result.as_ref().ok().and_then(Outcome::tool_result);
    if result.is_some_and(|result| result.meta.contains_key(REPLAYED)) {
        draft.note(|line| line.replay = true);
    }
}
