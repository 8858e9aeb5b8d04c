//! Makes the operation for a request that may go ahead.

use std::sync::{Arc, OnceLock};

use http::StatusCode;
use http::request::Parts;
use tokio_util::sync::CancellationToken;

use super::arguments::{self, ReadError};
use super::oversight::{Step, after_consent};
use super::resolve::Target;
use super::{Server, Serving, activity, status};
use crate::auth::{Principal, refuse_credentials};
use crate::budget::reading_first;
use crate::call::{Call, Questions, Unit, bind_key_to_url};
use crate::config::SearchRole;
use crate::error::Error;
use crate::layers::Cancellation;
use crate::operation::Operation;
use crate::operations::activity::PendingEntry;
use crate::schema;
use crate::state::arguments_to_keep;
use crate::task::run::{JobRun, TaskRun};
use crate::task::{loading_first, resume};
use crate::util::extensions::copy;
use crate::wire::{ClientAddress, Envelope};

pub(super) fn prepare(
    server: &Arc<Server>,
    mut parts: Box<Parts>,
    envelope: &Envelope,
    mut who: Option<Principal>,
    target: Target<'_>,
    step: Option<Box<Step>>,
    log_entry: Option<&Arc<PendingEntry>>,
) -> Result<Operation, Error> {
    let Target {
        mut chain,
        entry,
        completes,
        found,
    } = target;
    let runtime = &server.runtime;
    let most = runtime.settings.limits.progress_token_size;
    if envelope
        .progress_token()
        .is_some_and(|token| token.len() > most)
    {
        let limit = format_args!("{most} bytes");
        return Err(Error::over_limit(
            StatusCode::BAD_REQUEST,
            "progress_token_size",
            limit,
        ));
    }
    let (mut task, mut questions, unit) = (None, Questions::default(), OnceLock::new());
    let mut arguments = found.unwrap_or_default();
    if let Some(entry) = entry.filter(|_| !completes) {
        questions = Questions::resume(runtime, envelope, who.as_ref())?;
        let (settings, headers) = (&runtime.settings, &parts.headers);
        let is_step = step.is_some();
        let read = || {
            arguments::read(
                runtime,
                entry,
                headers,
                envelope,
                who.as_ref(),
                arguments,
                is_step,
            )
        };
        // A pattern, and any schema of a tenant's, can be slow on plain text too.
        let size = match entry.spec.schema_nodes {
            0 if !entry.reader.scans_text => envelope.effort(),
            nodes => schema::checked_size(envelope.body_size(), nodes),
        };
        let wanted = TaskRun::wanted(&entry.spec, envelope);
        let read = runtime.quotas.reading(size, who.as_ref(), read);
        let is_preview = read.as_ref().is_ok_and(|it| it.is_preview);
        if !is_step && !is_preview {
            task = wanted?;
        }
        if let (Some(log_entry), Err(ReadError::Faults(faults))) = (log_entry, &read) {
            activity::note_faults(log_entry, faults);
        }
        let mut key;
        arguments::Read { arguments, key, .. } = read?;
        if let Some(step) = &step {
            unit.get_or_init(|| step.unit.clone());
            step.check(&entry.spec, &arguments)?;
        } else if is_preview {
            unit.get_or_init(|| Unit::preview(runtime.clone(), who.as_ref()));
        }
        if (key.is_some() || task.is_some())
            && who.is_none()
            && !settings.policy.ignores_credentials()
        {
            refuse_credentials(&parts, &entry.spec.passed_headers)?;
        }
        if let Some(key) = &mut key {
            bind_key_to_url(key, &mut parts, entry.spec.reads_endpoint_url);
        }
        let may_be_stored = key.is_some() || task.is_some() || entry.spec.reply_budget.is_some();
        if let Some(who) = who.as_mut().filter(|_| may_be_stored && !is_step) {
            who.record_required_scopes();
            parts.extensions.insert(who.clone());
        }
        if let Some(key) = &mut key
            && (chain.has_layers() || entry.spec.oversight.runs_plans)
        {
            key.keep_arguments(runtime, &arguments)?;
        }
        if let Some(run) = task.as_mut().filter(|_| chain.has_layers()) {
            run.arguments = Some(arguments_to_keep(&arguments));
        }
        if let Some(run) = task.as_mut().filter(|_| entry.spec.resumable) {
            run.job = Some(JobRun::first(
                envelope,
                &arguments,
                who.as_ref(),
                key.as_ref(),
            ));
            // A layer that refuses by a header or an address must still see them.
            let sent = std::mem::replace(&mut *parts, resume::bare_parts(envelope, who.as_ref()));
            copy::<ClientAddress>(&sent.extensions, &mut parts.extensions);
            parts.headers = sent.headers;
        }
        if let Some(key) = key {
            unit.get_or_init(|| Unit::new(runtime.clone(), who.as_ref(), Some(key)));
        }
        if entry.spec.oversight.may_ask() && !is_step {
            chain = after_consent(chain);
        }
        if entry.spec.looks_up_keys {
            chain = status::after_looking_up(server.clone(), chain);
        }
        if entry.spec.role == SearchRole::ReadsParts {
            chain = reading_first(&server.catalogue, &chain);
        }
        if let Some(purpose) = entry.spec.task_use {
            chain = loading_first(&server.catalogue, purpose, &chain);
        }
    }

    // Work that outlives the exchange must not see the token that a disconnect fires.
    // Nor may a step fire the token of its plan.
    if task.is_some() || step.is_some() || entry.is_some_and(|entry| entry.spec.finish_regardless) {
        parts
            .extensions
            .insert(Cancellation(CancellationToken::new()));
    }
    let spec = entry.map(|entry| entry.spec.clone());
    let cancellation = parts
        .extensions
        .get()
        .map(|Cancellation(token)| token.clone());
    let mut call = Call::new(runtime, envelope.clone(), who, spec, cancellation);
    (call.questions, call.unit, call.task) = (questions, unit, task);
    (call.is_step, call.log_entry) = (step.is_some(), log_entry.map(Arc::downgrade));
    let call = Arc::new(call);
    // The library's own methods have no extractors.
    if entry.is_some() {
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
