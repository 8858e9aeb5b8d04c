//! How a unit of work ends: by a commit, a rollback, or a record of its outcome.

use std::sync::Arc;

use http::StatusCode;
use serde_json::value::RawValue;

use super::outcome::OutcomeWrite;
use super::{Claim, Open, State, Unit};
use crate::error::{Effect, Error};
use crate::runtime::write_until_stored;
use crate::state::{KeyState, in_progress};
use crate::store::{Failure, Write};

/// How a request ended. Results are as a retry will get them.
pub(crate) enum Verdict {
    Succeeded(Box<RawValue>),
    Failed(Box<RawValue>),
    /// It was refused, or stopped to ask for input.
    DidNothing,
    Interrupted,
}

impl Verdict {
    /// The verdict on a failure that says whether it had an effect, or `None` for a final answer.
    pub(crate) fn of_failure(status: StatusCode, effect: Option<Effect>) -> Option<Self> {
        match (effect, status.as_u16()) {
            (Some(Effect::None), _) | (None, 400 | 401 | 403 | 405 | 413 | 415 | 429) => {
                Some(Self::DidNothing)
            }
            // A timeout around a handler answers 408 after the handler has started.
            (Some(Effect::Unknown), _) | (None, 408 | 500..) => Some(Self::Interrupted),
            (None, _) => None,
        }
    }
}

impl Unit {
    /// Commits or rolls back, and records the verdict. An error replaces the request's result.
    pub(crate) async fn finish(&self, verdict: Verdict) -> Result<(), Error> {
        let State {
            open, claim, undo, ..
        } = std::mem::take(&mut *self.state.lock());
        if let Some(open) = open {
            return match verdict {
                Verdict::Succeeded(result) => self.commit(open, result).await,
                _ => {
                    self.roll_back();
                    Ok(())
                }
            };
        }
        let undo = if matches!(verdict, Verdict::DidNothing) {
            undo
        } else {
            Vec::new()
        };
        if let Some(recorded) = claim.and_then(|claim| self.record(claim, verdict)) {
            // The work is done, so the client gets its result even if the first attempt fails.
            let _ = recorded.await;
        }
        for (write, refund) in undo {
            self.runtime
                .usage
                .write(self.account(), &write, refund)
                .await?;
        }
        Ok(())
    }

    async fn commit(&self, open: Open, result: Box<RawValue>) -> Result<(), Error> {
        let mut transaction = self
            .lend_transaction()?
            .take()
            .ok_or_else(|| Error::internal("the transaction has already ended"))?;
        let record = self
            .key
            .as_ref()
            .filter(|_| open.claimed.is_some())
            .map(|key| {
                let write = self.key_write(key, open.claimed, KeyState::Done(result));
                *self.result_version.lock() = write.version();
                let charge = self.runtime.usage.charge_for(&write);
                (write, charge, in_progress())
            });
        let mut charges = Vec::new();
        for (write, charge, conflict) in open.writes.into_iter().chain(record) {
            if !transaction.write(&write).await? {
                return Err(conflict);
            }
            charges.push(charge);
        }
        if self.is_preview {
            return Ok(transaction.check_constraints().await?);
        }
        let (runtime, account) = (self.runtime.clone(), self.account());
        let mut steps = open.steps;
        for step in &mut steps {
            step.write(&mut *transaction).await?;
        }
        let hub = &runtime.hub;
        let is_announced =
            open.topics.is_empty() || hub.publish_in(&mut *transaction, &open.topics).await?;
        // The database finishes a commit even if this request is dropped, so its updates must too.
        let committing = tokio::spawn(async move {
            let _held = (open.key_guard, open.permit);
            let committed = transaction.commit().await;
            if committed.is_ok() {
                charges
                    .into_iter()
                    .for_each(|charge| runtime.usage.add(account, charge));
            }
            // A commit that met an outage may have happened, and a needless update does no harm.
            if committed
                .as_ref()
                .err()
                .is_none_or(|error| error.kind() == Failure::Outage)
            {
                for topic in open.topics {
                    match is_announced {
                        true => runtime.hub.publish_locally(topic),
                        false => runtime.hub.publish(topic),
                    }
                }
                steps.iter().for_each(|step| step.committed());
            }
            committed
        });
        committing.await.map_err(Error::internal)?.map_err(|error| {
            if self.key.is_none() && error.kind() == Failure::Outage {
                Error::timed_out("The database").with_detail(error)
            } else {
                error.into()
            }
        })
    }

    /// Changes the result that a committed transaction has recorded under the key.
    pub(crate) async fn replace_result(&self, result: Box<RawValue>) -> Result<(), Error> {
        let version = *self.result_version.lock();
        if let Some(key) = self.key.as_ref().filter(|_| version.is_some()) {
            let (usage, write) = (
                &self.runtime.usage,
                self.key_write(key, version, KeyState::Done(result)),
            );
            usage
                .write(self.account(), &write, usage.charge_for(&write))
                .await?;
        }
        Ok(())
    }

    fn roll_back(&self) {
        if let Ok(mut slot) = self.lend_transaction() {
            *slot = None;
        }
    }

    /// Ends a claim in the background, so that no cancellation or outage leaves it running. The
    /// receiver is woken after the first attempt.
    fn record(&self, claim: Claim, verdict: Verdict) -> Option<tokio::sync::oneshot::Receiver<()>> {
        let (key, expected) = (self.key.as_ref()?, Some(claim.version));
        let unknown = self.key_write(key, expected, KeyState::Unknown);
        let (whole, brief) = match verdict {
            Verdict::Succeeded(result) | Verdict::Failed(result) if claim.confirmed => (
                self.key_write(key, expected, KeyState::Done(result)),
                Some(unknown),
            ),
            Verdict::Interrupted if claim.confirmed => (unknown, None),
            _ => (Write::delete(key.store_key(), claim.version), None),
        };
        if !claim.confirmed {
            claim.lease.retire();
        }
        let (attempted, receiver) = tokio::sync::oneshot::channel();
        let write = OutcomeWrite {
            account: self.account(),
            whole,
            brief,
            attempted: Some(attempted).into(),
        };
        write_until_stored(self.runtime.clone(), claim.lease, write);
        Some(receiver)
    }

    /// Ends whatever [`finish`](Self::finish) has not, for a request that was dropped.
    pub(crate) fn abandon(&self) {
        let State { open, claim, .. } = std::mem::take(&mut *self.state.lock());
        if open.is_some() {
            self.roll_back();
        }
        if let Some(claim) = claim {
            self.record(claim, Verdict::Interrupted);
        }
    }
}

/// Abandons the unit when it is dropped.
pub(crate) struct AbandonOnDrop(pub(crate) Arc<Unit>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.abandon();
    }
}
