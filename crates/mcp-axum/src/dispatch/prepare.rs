//! Makes the operation for a request that may go ahead.

use std::sync::{Arc, OnceLock};

use http::request::Parts;
use tokio_util::sync::CancellationToken;

use super::resolve::Target;
use super::{Server, Serving, arguments};
use crate::auth::Principal;
use crate::call::{Call, Questions, TaskRun, Unit};
use crate::config::Overrides;
use crate::error::Error;
use crate::layers::Cancellation;
use crate::operation::Operation;
use crate::wire::Envelope;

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
        questions = Questions::resume(runtime, envelope, who.as_ref())?;
        let (settings, headers) = (&runtime.settings, &parts.headers);
        let key;
        (arguments, key) =
            arguments::read(settings, entry, headers, envelope, who.as_ref(), arguments)?;
        if key.is_some() {
            unit.get_or_init(|| Unit::new(runtime.clone(), key));
        }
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
