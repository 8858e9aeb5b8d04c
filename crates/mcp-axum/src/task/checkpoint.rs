//! What a resumable task keeps for its next run.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use axum::extract::FromRequestParts;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use crate::call::{AbandonOnDrop, Call, Unit, Verdict};
use crate::error::Error;
use crate::runtime::retry_during_outage;
use crate::task::record::job::{Claim, JobState};
use crate::task::run::refuse_in_transaction;

/// How far a [`resumable`](crate::Tool::resumable) task has come. It is an extractor.
///
/// A later run starts the handler from its top, so it should skip to its [`last`](Self::last)
/// checkpoint. What it did after that happens again, unless it was in a [`step`](Self::step).
///
/// Saving waits out an outage of the store. A run that has lost its task to another ends there.
///
/// ```
/// use mcp_axum::task::Checkpoint;
/// use mcp_axum::{Error, Tool};
///
/// async fn import(mut pages: Checkpoint<u32>) -> Result<&'static str, Error> {
///     for page in pages.last().copied().unwrap_or(0)..100 {
///         // Import the page.
///         pages.save(page + 1).await?;
///     }
///     Ok("Imported.")
/// }
///
/// let tool: Tool = Tool::new("import", "Import all pages.", import).resumable();
/// ```
pub struct Checkpoint<T> {
    call: Arc<Call>,
    last: Option<T>,
}

impl<T: Serialize + DeserializeOwned> Checkpoint<T> {
    /// `None` unless the call is of a resumable tool.
    pub(crate) fn of(call: &Arc<Call>) -> Option<Result<Self, Error>> {
        let stored = call.task.as_ref()?.job.as_ref()?.checkpoint.as_ref();
        let last = stored
            .map(|json| serde_json::from_str(json.get()))
            .transpose();
        Some(match last {
            Ok(last) => Ok(Self {
                call: call.clone(),
                last,
            }),
            Err(error) => Err(Error::internal(format_args!(
                "the task's checkpoint does not fit its type: {error}"
            ))),
        })
    }

    /// What this run or an earlier one saved last.
    pub fn last(&self) -> Option<&T> {
        self.last.as_ref()
    }

    /// Saves a checkpoint of at most [`checkpoint_size`](crate::Limits::checkpoint_size).
    pub async fn save(&mut self, value: T) -> Result<(), Error> {
        let (call, claim, json) = (&*self.call, claim(&self.call)?, encode(&self.call, &value)?);
        or_end(
            call,
            retry_during_outage(&call.runtime, || {
                claim.update(&call.runtime, |state| advance(state, &json))
            })
            .await,
        )
        .await;
        self.last = Some(value);
        stop_if_switched_off(call).await;
        Ok(())
    }

    /// Begins a step whose writes commit together with its checkpoint, and so happen once.
    ///
    /// `X` is the store's transaction extractor, such as `Tx<Postgres>`, alone or in a tuple with
    /// others that should join it, such as a `Notifier`.
    pub async fn step<X: FromRequestParts<()>>(&mut self) -> Result<Step<'_, T, X>, Error> {
        let (call, claim) = (&*self.call, claim(&self.call)?);
        stop_if_switched_off(call).await;
        let unit = AbandonOnDrop(Unit::new(
            call.runtime.clone(),
            call.principal.as_ref(),
            None,
        ));
        let begin = async || {
            let read = claim.read(&call.runtime).await?;
            unit.0.open_transaction().await.map(|()| read)
        };
        let (state, version) = or_end(call, retry_during_outage(&call.runtime, begin).await).await;
        call.job()
            .inspect(|(job, _)| job.set_checkpoint_unit(&unit.0));
        call.log_with(&unit.0);
        let (mut parts, ()) = http::Request::default().into_parts();
        parts.extensions.insert(unit.0.clone());
        call.principal
            .clone()
            .map(|who| parts.extensions.insert(who));
        let held = X::from_request_parts(&mut parts, &())
            .await
            .map_err(Error::from_response)?;
        Ok(Step {
            held,
            unit,
            claim: claim.clone(),
            state,
            version,
            checkpoint: self,
        })
    }
}

fn claim(call: &Call) -> Result<&Claim, Error> {
    refuse_in_transaction(call, "save a checkpoint")?;
    let (_, claim) = call
        .job()
        .ok_or_else(|| Error::internal("the task has not started"))?;
    Ok(claim)
}

fn encode(call: &Call, value: &impl Serialize) -> Result<Box<RawValue>, Error> {
    let (json, limit) = (
        to_raw_value(value).map_err(Error::internal)?,
        call.runtime.settings.limits.checkpoint_size,
    );
    if json.get().len() > limit {
        return Err(Error::cut_off(
            "checkpoint_size",
            format_args!("{limit} bytes"),
        ));
    }
    Ok(json)
}

/// Only a new checkpoint is progress, or a handler that saves and then fails would never end.
fn advance(state: &mut JobState, checkpoint: &RawValue) {
    if state
        .checkpoint
        .as_ref()
        .is_none_or(|last| last.get() != checkpoint.get())
    {
        (state.checkpoint, state.attempts) = (Some(checkpoint.to_owned()), 1);
    }
}

async fn stop_if_switched_off(call: &Call) {
    or_end(call, call.check_switches()).await;
}

/// Ends the run on an error, after which the handler cannot know where it stands.
async fn or_end<T>(call: &Call, result: Result<T, Error>) -> T {
    let error = match result {
        Ok(value) => return value,
        Err(error) => error,
    };
    call.end_with(Err(error)).await
}

/// One step's transaction, from [`Checkpoint::step`]. It dereferences to `X`, and rolls back if it
/// is dropped.
#[must_use = "nothing is written until `commit`"]
pub struct Step<'a, T, X> {
    // Fields drop in order, and the unit can roll back only once this has let go.
    held: X,
    unit: AbandonOnDrop,
    claim: Claim,
    state: JobState,
    version: i64,
    checkpoint: &'a mut Checkpoint<T>,
}

impl<T: Serialize, X> Step<'_, T, X> {
    /// Commits the step's writes and the checkpoint `value`. If it cannot be known whether they
    /// were, the run ends here, and the next starts from whichever checkpoint is stored.
    pub async fn commit(self, value: T) -> Result<(), Error> {
        let Self {
            held,
            unit,
            claim,
            mut state,
            version,
            checkpoint,
        } = self;
        drop(held);
        let call = &*checkpoint.call;
        advance(&mut state, &encode(call, &value)?);
        let committed = async {
            if !unit
                .0
                .write_in_transaction(&claim.write(&call.runtime, &state, Some(version))?)
                .await?
            {
                return Err(Error::cancelled());
            }
            unit.0.finish(Verdict::Succeeded(Box::default())).await
        };
        let committed = committed.await;
        // In spawned work, nothing else would roll it back.
        drop(unit);
        or_end(call, committed).await;
        checkpoint.last = Some(value);
        Ok(())
    }
}

impl<T, X> Deref for Step<'_, T, X> {
    type Target = X;

    fn deref(&self) -> &X {
        &self.held
    }
}

impl<T, X> DerefMut for Step<'_, T, X> {
    fn deref_mut(&mut self) -> &mut X {
        &mut self.held
    }
}

impl<T> fmt::Debug for Checkpoint<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").finish_non_exhaustive()
    }
}

impl<T, X> fmt::Debug for Step<'_, T, X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").finish_non_exhaustive()
    }
}
