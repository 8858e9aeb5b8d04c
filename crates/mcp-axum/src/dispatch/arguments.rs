//! Reads, repairs and checks the arguments of a request to an entry.

use http::HeaderMap;
use serde_json::{Value, json};

use crate::auth::Principal;
use crate::call::{drop_key, respell_key, restate_key, take_key, take_preview};
use crate::config::Kind;
use crate::error::Error;
use crate::layers::check_mirrored_params;
use crate::routing::Entry;
use crate::runtime::Runtime;
use crate::schema::{self, Faults, ReadOptions, Spelling};
use crate::state::Key;
use crate::telemetry;
use crate::wire::Envelope;

/// The message and its `params` lie around the arguments.
const OUTER_DEPTH: usize = 2;

pub(super) struct Read {
    /// As the handler gets them.
    pub(super) arguments: Value,
    pub(super) key: Option<Key>,
    pub(super) is_preview: bool,
}

pub(super) enum ReadError {
    /// The arguments do not fit.
    Faults(Faults),
    Other(Error),
}

impl ReadError {
    /// `text` must quote nothing that the caller wrote, since it is logged.
    fn fault(text: impl Into<String>) -> Self {
        Self::Faults(Faults::plain(text))
    }
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Faults(faults) => Self::invalid_arguments(faults),
            ReadError::Other(error) => error,
        }
    }
}

/// `variables` are those of a template's URI. A step of a plan has no key of its own.
pub(super) fn read(
    runtime: &Runtime,
    entry: &Entry,
    headers: &HeaderMap,
    envelope: &Envelope,
    who: Option<&Principal>,
    variables: Value,
    is_step: bool,
) -> Result<Read, ReadError> {
    let (settings, spec) = (&runtime.settings, &entry.spec);
    let parts = spec.schema_nodes;
    if let Some(most) = schema::passed_size(envelope.body_size(), parts) {
        return Err(ReadError::fault(format!(
            "a schema of {parts} parts takes a request of at most {most} bytes"
        )));
    }
    let mut arguments = as_sent(entry, envelope, variables)?;
    let options = match spec.kind {
        Kind::Tool | Kind::Prompt => settings.arguments,
        Kind::Resource | Kind::Template | Kind::Method => ReadOptions::EXACT,
    };
    let respelled = spec.idempotent
        && options.spelling == Spelling::Repaired
        && respell_key(&mut arguments, &entry.input_schema);
    let is_preview =
        spec.oversight.previews && take_preview(&mut arguments).map_err(ReadError::fault)?;
    if is_step && is_preview {
        return Err(ReadError::fault(
            "a step has no `preview` of its own; preview the whole plan",
        ));
    }
    let has_key = spec.idempotent && !is_preview && !is_step;
    if spec.idempotent && !has_key {
        drop_key(&mut arguments);
    }
    let key = has_key.then(|| take_key(&mut arguments, who, &spec.name));
    let depth = settings.limits.json_depth.saturating_sub(OUTER_DEPTH);
    // The rest of the body may already have taken all of the limit.
    let room = settings.limits.most_json_memory() / 8;
    let json = || envelope.raw_arguments();
    let reader = &entry.reader;
    let reading = reader
        .accept(&mut arguments, options)
        .unwrap_or_else(|reading| {
            // Unlike a check, a repair is slow on plain text too.
            let repair = || reader.repair(reading, &mut arguments, json, options, depth, room);
            runtime.quotas.reading(envelope.body_size(), who, repair)
        });
    // After the repair, so that a header says what the handler gets.
    check_mirrored_params(headers, envelope, &entry.mirrored, &arguments)?;
    let mut key = match (key.transpose().map_err(Faults::plain), reading.verdict) {
        (Ok(key), Ok(())) => key,
        (Err(of_key), Err(others)) => return Err(ReadError::Faults(of_key.and(others))),
        (Err(faults), Ok(())) | (Ok(_), Err(faults)) => return Err(ReadError::Faults(faults)),
    };
    if let Some(key) = key.as_mut().filter(|_| reading.changed) {
        restate_key(key, &arguments);
    }
    if reading.repaired || respelled {
        telemetry::repaired(spec);
    }
    Ok(Read {
        arguments,
        key,
        is_preview,
    })
}

fn as_sent(entry: &Entry, envelope: &Envelope, variables: Value) -> Result<Value, Error> {
    let mut arguments = match entry.spec.kind {
        Kind::Tool | Kind::Prompt => envelope.arguments()?,
        Kind::Resource => json!({}),
        Kind::Template => variables,
        Kind::Method => envelope.params_value()?,
    };
    match (entry.spec.kind, &mut arguments) {
        (Kind::Prompt | Kind::Template, all) => schema::coerce_text(all, &entry.input_schema),
        (Kind::Method, Value::Object(params)) => drop(params.remove("_meta")),
        _ => {}
    }
    Ok(arguments)
}
