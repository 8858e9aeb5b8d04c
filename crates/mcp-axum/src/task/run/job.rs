//! One run of a resumable task: how it enters its handler, and what it keeps of the result.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use mcp_axum_protocol::{ToolResult, code};
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;

use super::retry::links;
use crate::auth::{Principal, StoredPrincipal};
use crate::call::{Call, Unit, Verdict, replay};
use crate::error::Error;
use crate::runtime::retry_during_outage;
use crate::state::{Key, KeyState};
use crate::store::Format;
use crate::task::record::job::{Claim, JobCall, JobState};
use crate::wire::{Envelope, Outcome};

#[derive(Default)]
pub(crate) struct JobRun {
    /// Until it is stored.
    call: Mutex<Option<Arc<JobCall>>>,
    claim: OnceLock<Claim>,
    /// The checkpoint that this run began with.
    pub(crate) checkpoint: Option<Box<RawValue>>,
    pub(crate) is_resumed: bool,
    /// Set if the run ended in a way that another might not.
    failed: AtomicBool,
    /// The unit of the `Checkpoint::step` that is open.
    checkpoint_unit: Mutex<Weak<Unit>>,
}

impl JobRun {
    pub(crate) fn first(
        envelope: &Envelope,
        arguments: &Value,
        who: Option<&Principal>,
        key: Option<&Key>,
    ) -> Self {
        let call = JobCall {
            format: Format,
            tool: envelope.name().unwrap_or_default().to_owned(),
            arguments: arguments.clone(),
            capabilities: envelope.client_capabilities(),
            principal: who.map(StoredPrincipal::all_of),
            key: key.cloned(),
        };
        Self {
            call: Some(Arc::new(call)).into(),
            ..Self::default()
        }
    }

    pub(crate) fn later(claim: Claim, state: JobState) -> Self {
        Self {
            claim: claim.into(),
            checkpoint: state.checkpoint,
            is_resumed: true,
            ..Self::default()
        }
    }

    pub(super) fn stored_call(&self) -> Option<Arc<JobCall>> {
        self.call.lock().clone()
    }

    pub(super) fn start(&self, claim: Claim) {
        self.claim.get_or_init(|| claim);
        *self.call.lock() = None;
    }

    /// Set once the task has started.
    pub(crate) fn claim(&self) -> Option<&Claim> {
        self.claim.get()
    }

    /// Whether another run might end better. `error` is what the layers made of this one.
    pub(crate) fn has_failed(&self, error: Option<&Error>) -> bool {
        self.failed.load(Ordering::Relaxed) || error.is_some_and(is_transient)
    }

    pub(crate) fn set_checkpoint_unit(&self, unit: &Arc<Unit>) {
        *self.checkpoint_unit.lock() = Arc::downgrade(unit);
    }

    pub(crate) fn checkpoint_unit(&self) -> Option<Arc<Unit>> {
        self.checkpoint_unit.lock().upgrade()
    }

    /// Gives the result of an earlier run that ended before it could finish the task.
    pub(crate) async fn enter(
        call: &Call,
        claim: &Claim,
        transactional: bool,
    ) -> Result<Option<Outcome>, Error> {
        let (state, _) = retry_during_outage(&call.runtime, || claim.read(&call.runtime)).await?;
        if let Some(result) = state.result {
            let result: ToolResult = serde_json::from_str(result.get()).map_err(Error::internal)?;
            return Ok(Some(result.into()));
        }
        if let Some(key) = call.unit().key()
            && let Some(other) =
                retry_during_outage(&call.runtime, || hold_key(call, claim, key)).await?
        {
            return replay(&other.into_recorded()?).map(Some);
        }
        if transactional {
            retry_during_outage(&call.runtime, || call.unit().open_transaction()).await?;
        }
        Ok(None)
    }

    /// Ends the unit of work, and stores the handler's result: in its transaction, if it has one.
    pub(crate) async fn settle(
        call: &Call,
        claim: &Claim,
        unit: &Unit,
        verdict: Verdict,
    ) -> Result<(), Error> {
        let result = match &verdict {
            Verdict::Succeeded(result) if unit.is_transactional() => {
                let (mut state, version) = claim.read(&call.runtime).await?;
                state.result = Some(result.clone());
                if !unit
                    .write_in_transaction(&claim.write(&call.runtime, &state, Some(version))?)
                    .await?
                {
                    return Err(Error::cancelled());
                }
                None
            }
            Verdict::Succeeded(result) | Verdict::Failed(result) => Some(result.clone()),
            Verdict::DidNothing | Verdict::Interrupted => None,
        };
        unit.finish(verdict).await?;
        if result.is_some() {
            retry_during_outage(&call.runtime, || {
                claim.update(&call.runtime, |state| state.result.clone_from(&result))
            })
            .await?;
        }
        Ok(())
    }

    /// Notes whether the run's result calls for another run.
    pub(crate) fn note(&self, result: &Result<Outcome, Error>) {
        self.failed
            .store(result.as_ref().is_err_and(is_transient), Ordering::Relaxed);
    }
}

fn is_transient(error: &Error) -> bool {
    error.retry_after().is_some()
        || (matches!(error.code(), code::INTERNAL_ERROR | code::UNAVAILABLE)
            && !error.is_cancellation()
            && !error.is_custom())
}

/// Gives the key's result if another call has used it meanwhile, as on a deploy where the tool is no task.
///
/// A job whose first instance died before it had linked the key was never acknowledged, and a
/// retry may have started another. It must not run.
async fn hold_key(call: &Call, claim: &Claim, key: &Key) -> Result<Option<KeyState>, Error> {
    let (runtime, who) = (&call.runtime, call.principal.as_ref());
    let link = links(runtime).get(&key.id).await?;
    if link.is_none_or(|link| link.value.task != claim.id()) {
        return Err(Error::cancelled());
    }
    let lease = claim.job_lease();
    let write = key.write(
        runtime,
        who,
        None,
        KeyState::Running {
            lease,
            is_provisional: false,
        },
    );
    let charge = runtime.usage.charge_for(&write);
    if runtime
        .usage
        .write(runtime.usage.account_of(who), &write, charge)
        .await?
    {
        return Ok(None);
    }
    let is_ours = |standing: &KeyState| matches!(standing, KeyState::Running { lease, .. } if *lease == claim.job_lease());
    Ok(key
        .look_up(runtime, who)
        .await?
        .filter(|standing| !is_ours(standing)))
}
