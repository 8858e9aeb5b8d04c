//! What lets another instance run a task again. It is apart from the task's own record, so
//! that a step's commit does not conflict with a progress message.
//!
//! | Key | Holds |
//! |---|---|
//! | `job:ID` | The call |
//! | `lease:job-ID` | The claim, the checkpoint and the result. It is also the lease that the task's idempotency key names, so the key is `running` for as long as the job exists |
//! | `job-of:LEASE:ID:NONCE` | Nothing. It is a claim, by which a dead instance's jobs are found |

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::auth::StoredPrincipal;
use crate::error::Error;
use crate::runtime::{Account, Charge, Runtime, Topic};
use crate::state::Key;
use crate::store::{Change, Format, Index, Table, Write};
use crate::util::{clock, digest, hex};

pub(crate) const CLAIMS: &str = "job-of:";

/// In place of a lease, for a job that nobody runs.
const NOBODY: &str = "nobody";

#[derive(Serialize, Deserialize)]
pub(crate) struct JobCall {
    pub(crate) format: Format<1>,
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) capabilities: Value,
    pub(crate) principal: Option<StoredPrincipal>,
    pub(crate) key: Option<Key>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobState {
    format: Format<1>,
    claim: String,
    expires_ms: u64,
    /// Until when the call counts in its owner's share of the store.
    counted_until: u64,
    /// The runs since the last new checkpoint.
    pub(crate) attempts: u32,
    /// Whether the last of them is still to be made, so that the next claim takes it over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) attempt_is_unused: bool,
    pub(crate) checkpoint: Option<Box<RawValue>>,
    /// The handler's, before any layer has seen it.
    pub(crate) result: Option<Box<RawValue>>,
}

impl JobState {
    /// Counts the run of a new claim. One that must wait is used only when the wait is over.
    pub(crate) fn next_attempt(&mut self) {
        self.attempts = self
            .attempts
            .saturating_add((!self.attempt_is_unused).into());
        self.attempt_is_unused = self.back_off().is_some();
    }

    /// None before the second run, and then from a second up to a minute.
    pub(crate) fn back_off(&self) -> Option<Duration> {
        let doublings = self.attempts.checked_sub(3)?;
        Some(Duration::from_secs(1 << doublings.min(6)))
    }

    fn lifetime(&self) -> Duration {
        Duration::from_millis(self.expires_ms.saturating_sub(clock::now_ms()).max(1))
    }
}

/// One claim on a job. Every write checks it, so a runner that has lost it changes nothing.
#[derive(Clone)]
pub(crate) struct Claim(String);

fn calls(runtime: &Runtime) -> Table<'_, JobCall> {
    Table::new(&*runtime.store, "job:")
}

fn states(runtime: &Runtime) -> Table<'_, JobState> {
    Table::new(&*runtime.store, "lease:job-")
}

/// A claim is its whole key.
fn claims(runtime: &Runtime) -> Index<'_> {
    Index::new(&*runtime.store, "")
}

impl Claim {
    pub(crate) fn new(lease: &str, id: &str) -> Self {
        Self(format!(
            "{CLAIMS}{lease}:{id}:{}",
            hex::encode(digest::random::<8>())
        ))
    }

    pub(crate) fn of_key(key: String) -> Self {
        Self(key)
    }

    pub(crate) fn lease(&self) -> &str {
        self.0.split(':').nth(1).unwrap_or_default()
    }

    /// Whether an instance has given the job up, and has not died with it.
    pub(crate) fn is_released(&self) -> bool {
        self.lease() == NOBODY
    }

    /// The task's id.
    pub(crate) fn id(&self) -> &str {
        self.0.split(':').nth(2).unwrap_or_default()
    }

    /// The lease that lasts as long as the job.
    pub(crate) fn job_lease(&self) -> String {
        format!("job-{}", self.id())
    }

    /// Stores a new job under this claim.
    pub(crate) async fn create(
        &self,
        runtime: &Runtime,
        call: &JobCall,
        expires_ms: u64,
        counted_until: u64,
    ) -> Result<(), Error> {
        let state = JobState {
            format: Format,
            claim: self.0.clone(),
            expires_ms,
            counted_until,
            attempts: 1,
            attempt_is_unused: false,
            checkpoint: None,
            result: None,
        };
        let lifetime = state.lifetime();
        claims(runtime).insert(&self.0, lifetime).await?;
        states(runtime).insert(self.id(), &state, lifetime).await?;
        let write = calls(runtime).put(self.id(), None, call, lifetime)?;
        let charge = Charge::record(counted_until, &write.key, write.value());
        runtime
            .usage
            .write(self.account(Some(call))?, &write, charge)
            .await?;
        Ok(())
    }

    fn account(&self, call: Option<&JobCall>) -> Result<Account, Error> {
        let account = Account::of_task(self.id())
            .ok_or_else(|| Error::internal("a job's id is malformed"))?;
        Ok(account.with_tenant_of(call.and_then(|call| call.principal.as_ref())))
    }

    /// The claim that now holds the job which this one names. Without a job, this one is deleted.
    pub(crate) async fn current(&self, runtime: &Runtime) -> Result<Option<Self>, Error> {
        let found = states(runtime).get(self.id()).await?;
        if found.is_none() {
            claims(runtime).remove(&self.0).await?;
        }
        Ok(found.map(|row| Self(row.value.claim)))
    }

    pub(crate) async fn call(&self, runtime: &Runtime) -> Result<Option<JobCall>, Error> {
        let found = calls(runtime).get(self.id()).await?;
        Ok(found.map(|row| row.value))
    }

    /// The state and its version. A claim that is lost gets [`Error::cancelled`].
    pub(crate) async fn read(&self, runtime: &Runtime) -> Result<(JobState, i64), Error> {
        let found = states(runtime).get(self.id()).await?;
        found
            .map(|row| (row.value, row.version))
            .filter(|(state, _)| state.claim == self.0)
            .ok_or_else(Error::cancelled)
    }

    pub(crate) fn write(
        &self,
        runtime: &Runtime,
        state: &JobState,
        expected: Option<i64>,
    ) -> Result<Write, Error> {
        states(runtime).put(self.id(), expected, state, state.lifetime())
    }

    pub(crate) async fn update(
        &self,
        runtime: &Runtime,
        change: impl Fn(&mut JobState),
    ) -> Result<JobState, Error> {
        let change = |found: Option<JobState>| {
            let ours = found.filter(|state| state.claim == self.0);
            let mut state = ours.ok_or_else(Error::cancelled)?;
            change(&mut state);
            Ok((Change::Put(state.clone(), state.lifetime()), state))
        };
        states(runtime).update(self.id(), change).await
    }

    /// Moves the job to the claim `to`, and changes it once. It can be repeated after a failure.
    pub(crate) async fn pass(
        &self,
        runtime: &Runtime,
        to: &Self,
        change: impl Fn(&mut JobState),
    ) -> Result<JobState, Error> {
        let moved = async {
            let lifetime = self.read(runtime).await?.0.lifetime();
            claims(runtime).insert(&to.0, lifetime).await?;
            let change = |state: &mut JobState| {
                state.claim.clone_from(&to.0);
                change(state);
            };
            self.update(runtime, change).await
        };
        let moved = match moved.await {
            Err(error) if error.is_cancellation() => to.read(runtime).await.map(|(state, _)| state),
            moved => moved,
        };
        match &moved {
            Ok(_) => claims(runtime).remove(&self.0).await?,
            Err(error) if error.is_cancellation() => claims(runtime).remove(&to.0).await?,
            Err(_) => false,
        };
        moved
    }

    /// Leaves the job for any instance. With `not_counted`, this run uses up no attempt.
    pub(crate) async fn release(&self, runtime: &Runtime, not_counted: bool) -> Result<(), Error> {
        let free = Self::new(NOBODY, self.id());
        let count = |state: &mut JobState| state.attempt_is_unused = not_counted;
        crate::runtime::retry_during_outage(runtime, || self.pass(runtime, &free, count)).await?;
        runtime.hub.publish(Topic::jobs());
        Ok(())
    }

    /// Deletes the job, whose task has ended.
    pub(crate) async fn remove(&self, runtime: &Runtime) -> Result<(), Error> {
        if let Some(state) = states(runtime).get(self.id()).await? {
            if let Some((size, call)) = calls(runtime).discard(self.id()).await? {
                let key = calls(runtime).key(self.id());
                let charge = Charge::record_of_size(state.value.counted_until, &key, size);
                runtime.usage.add(self.account(call.as_ref())?, -charge);
            }
            states(runtime).remove(self.id()).await?;
        }
        claims(runtime).remove(&self.0).await?;
        Ok(())
    }
}
