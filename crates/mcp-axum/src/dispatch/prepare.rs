//! Checks a request's arguments, and makes its operation.

use std::sync::{Arc, OnceLock};

use http::request::Parts;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::resolve::Target;
use super::{Server, Serving};
use crate::auth::Principal;
use crate::call::{Call, Questions, TaskRun, Unit, take_key};
use crate::config::{Kind, Overrides};
use crate::error::Error;
use crate::layers::{Cancellation, check_mirrored_params};
use crate::operation::Operation;
use crate::routing::Entry;
use crate::schema;
use crate::wire::{Envelope, SERVED};

pub(super) fn prepare(
    server: &Arc<Server>,
    mut parts: Parts,
    envelope: &Envelope,
    who: Option<Principal>,
    target: Target<'_>,
) -> Result<Operation, Error> {
    let Target {
        chain,
        entry,
        completes,
        found,
    } = target;
    let runtime = &server.runtime;
    let (mut task, mut questions, unit) = (None, Questions::default(), OnceLock::new());
    let mut arguments = found.unwrap_or_default();
    if let Some(entry) = entry.filter(|_| !completes) {
        task = TaskRun::wanted(&entry.spec, envelope)?;
        arguments = read_arguments(entry, &parts, envelope, arguments)?;
        questions = Questions::resume(runtime, envelope, who.as_ref())?;
        if entry.spec.idempotent {
            let key = take_key(&mut arguments, who.as_ref(), &entry.spec.name)?;
            unit.get_or_init(|| Unit::new(runtime.clone(), Some(key)));
        }
        entry.check_input(&arguments, envelope.body_size())?;
    }

    // Work that outlives the exchange must not see the token that a disconnect fires.
    if task.is_some() || entry.is_some_and(|entry| entry.spec.finish_regardless) {
        parts
            .extensions
            .insert(Cancellation(CancellationToken::new()));
    }
    let call = Arc::new(Call {
        runtime: runtime.clone(),
        envelope: envelope.clone(),
        principal: who,
        limits: entry
            .map_or_else(Overrides::default, |entry| entry.spec.limits)
            .or(&runtime.settings.limits),
        spec: entry.map(|entry| entry.spec.clone()),
        cancellation: parts
            .extensions
            .get::<Cancellation>()
            .map(|cancellation| cancellation.0.clone()),
        outbox: Default::default(),
        questions,
        halt: Default::default(),
        stop: Default::default(),
        unit,
        task,
        entered: Default::default(),
    });
    // An extension costs an allocation, so it is made only for a handler that may read it.
    if completes || entry.is_some_and(|entry| entry.extracts) {
        parts.extensions.insert(Serving {
            call: call.clone(),
            server: server.clone(),
        });
    }
    Ok(Operation {
        call,
        parts,
        arguments,
        chain,
        depth: 0,
    })
}

fn read_arguments(
    entry: &Entry,
    parts: &Parts,
    envelope: &Envelope,
    variables: Value,
) -> Result<Value, Error> {
    let mut arguments = match entry.spec.kind {
        Kind::Tool | Kind::Prompt => envelope.arguments()?,
        Kind::Resource => json!({}),
        Kind::Template => variables,
        Kind::Method => envelope.params_value()?,
    };
    match entry.spec.kind {
        Kind::Tool if envelope.revision() >= SERVED => {
            check_mirrored_params(&parts.headers, &entry.mirrored, &arguments)?
        }
        // Older revisions need no such header, but a gateway may have believed one that was sent.
        Kind::Tool => {
            for param in &entry.mirrored {
                if parts.headers.contains_key(param.header()) {
                    check_mirrored_params(&parts.headers, std::slice::from_ref(param), &arguments)?;
                }
            }
        }
        Kind::Prompt | Kind::Template => schema::coerce_text(&mut arguments, &entry.input_schema),
        Kind::Method => drop(
            arguments
                .as_object_mut()
                .and_then(|params| params.remove("_meta")),
        ),
        Kind::Resource => {}
    }
    Ok(arguments)
}
