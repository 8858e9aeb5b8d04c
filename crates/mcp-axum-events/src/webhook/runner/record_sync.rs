//! Reloads and saves a runner's record, rechecks access, and ends a subscription that has lost it.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::host::Host;
use mcp_axum::store::Change;
use mcp_axum::store::record::now_ms;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Interruption, Runner};
use crate::subscriber::Subscriber;
use crate::webhook::client::{AttemptResult, control_id};
use crate::webhook::record::{DeliveryStatus, FailureKind, WebhookRecord, table};
use crate::wire::EventsError;

/// How often the outcome of attempts is saved. A kill repeats the deliveries since then.
const SAVE: Duration = Duration::from_secs(1);
/// The same for a position that has only passed over events.
const SAVE_POSITION: Duration = Duration::from_secs(30);
/// The pause before the notice of a termination is sent again.
const RETRY: Duration = Duration::from_secs(1);

/// Delivery results that are not in the record yet. A refresh clears the record's two flags, so a
/// runner only ever sets them.
#[derive(Clone, Copy)]
pub(super) struct Unsaved {
    pub(super) has_outcome: bool,
    /// When it first read events. A position that has passed none is not worth a write.
    pub(super) read_at: Option<Instant>,
    pub(super) suspends: bool,
    pub(super) has_missed: bool,
    pub(super) delivered_at_ms: Option<u64>,
    pub(super) failure: Option<(FailureKind, u64)>,
}

impl Unsaved {
    pub(super) fn after(status: &DeliveryStatus) -> Self {
        Self {
            has_outcome: false,
            read_at: None,
            suspends: false,
            has_missed: false,
            delivered_at_ms: status.delivered_at_ms,
            failure: status.failure,
        }
    }

    pub(super) fn note(&mut self, failure: FailureKind) {
        let since = self.failure.map_or_else(now_ms, |(_, since)| since);
        self.failure = Some((failure, since));
    }
}

impl Runner {
    fn settled_to(&self) -> u64 {
        (self.retry_queue.settled_to(None)).unwrap_or(self.log_reader.position())
    }

    /// Whether the record already tells of this failure, so that a retry is not worth a write.
    fn fails_as_stored(&self) -> bool {
        let (unsaved, status) = (&self.unsaved, &self.stored.status);
        unsaved.failure.is_some()
            && (unsaved.failure, unsaved.delivered_at_ms)
                == (status.failure, status.delivered_at_ms)
            && self.settled_to() <= self.stored.position
    }

    /// When the record is due to be written, if it is behind.
    pub(super) fn save_at(&self, now: Instant) -> Option<Instant> {
        let Unsaved {
            suspends,
            has_missed,
            failure,
            ..
        } = self.unsaved;
        let is_failing = failure.is_some();
        let pause =
            if suspends || has_missed || (is_failing && self.stored.status.failure.is_none()) {
                Duration::ZERO
            } else if self.unsaved.has_outcome && !self.fails_as_stored() {
                SAVE
            } else {
                let read_at = self
                    .unsaved
                    .read_at
                    .filter(|_| self.settled_to() != self.stored.position);
                return read_at.map(|at| at + SAVE_POSITION);
            };
        Some(self.saved_at.map_or(now, |at| at + pause))
    }

    /// Reads the record again, and applies what a refresh has changed.
    pub(super) async fn reload(&mut self) -> Result<(), Interruption> {
        self.update(|_| Change::Keep).await
    }

    pub(super) async fn save(&mut self, releases: bool) -> Result<(), Interruption> {
        let (position, unsaved) = (self.settled_to(), self.unsaved);
        let lease = (!releases).then(|| self.lease.id.clone());
        let saved = move |found: &WebhookRecord| {
            let mut next = found.clone();
            next.position = position;
            next.status.is_suspended |= unsaved.suspends;
            next.status.has_missed |= unsaved.has_missed;
            next.status.delivered_at_ms = unsaved.delivered_at_ms;
            next.status.failure = unsaved.failure;
            next.lease.clone_from(&lease);
            next
        };
        self.update(|found| Change::Put(saved(found), found.time_left()))
            .await?;
        self.stored = saved(&self.stored);
        (self.unsaved, self.saved_at) = (Unsaved::after(&self.stored.status), Some(Instant::now()));
        Ok(())
    }

    /// Changes the record if it is still this runner's, and keeps it as it was before the change.
    async fn update(
        &mut self,
        change: impl Fn(&WebhookRecord) -> Change<WebhookRecord>,
    ) -> Result<(), Interruption> {
        let (host, stored, own) = (&self.webhooks.host, &self.stored, &self.lease.id);
        let is_ours = |found: &WebhookRecord| {
            let has_our_lease = found.lease == stored.lease || found.lease.as_ref() == Some(own);
            found.salt == stored.salt && has_our_lease && !found.time_left().is_zero()
        };
        let updating = table(host).update(&self.key.0, |found| {
            let found = found.filter(is_ours);
            Ok((found.as_ref().map_or(Change::Keep, &change), found))
        });
        let turn = match self.unsaved.failure {
            Some(_) => Some(self.webhooks.failing_turns.lock().await),
            None => None,
        };
        let found = host
            .background()
            .run(updating)
            .await?
            .ok_or(Interruption::Lost)?;
        drop(turn);
        if found.sealed != self.stored.sealed {
            self.terms = Arc::new(found.terms(host, &self.key).ok_or(Interruption::Lost)?);
            self.subscriber = None;
        }
        if self.stored.status.is_suspended && !found.status.is_suspended {
            self.retry_queue.resume();
        }
        (self.stored, self.read_at) = (found, Some(Instant::now()));
        Ok(())
    }

    /// Runs one of the subscriber's checks. If the app has async ones, it takes its turn.
    pub(super) async fn in_turn<T>(
        &self,
        subscriber: &Subscriber,
        check: impl Future<Output = T>,
    ) -> T {
        match subscriber.has_checks() {
            true => self.webhooks.host.background().run_check(check).await,
            false => check.await,
        }
    }

    pub(super) async fn check_access(&mut self) -> Result<(), Interruption> {
        let ended = |why| Interruption::Terminated(why);
        let known = self.subscriber.take();
        let is_due = known.is_none() || self.recheck_at <= Instant::now();
        let subscriber = match known {
            Some(known) => known,
            None => {
                let (name, terms) = (self.stored.event.as_str(), &self.terms);
                let kind = self.webhooks.event_types.get(name).cloned();
                let kind = kind.ok_or_else(|| ended(EventsError::unknown_event(name)))?;
                let who = Host::restore_principal(terms.principal.clone());
                // A refresh may have come under another grant.
                let host = &self.webhooks.host;
                self.revoked = who.as_ref().and_then(|who| host.watch_revocation(who));
                Subscriber::new(kind, who, terms.arguments.clone())
                    .map_err(|_| ended(EventsError::arguments_changed()))?
            }
        };
        let (host, asked_at_ms) = (&self.webhooks.host, self.stored.asked_at_ms);
        let who = subscriber.who.as_ref().ok_or(Interruption::Lost)?;
        if host.is_revoked(who, asked_at_ms).await?
            || (is_due && !self.in_turn(&subscriber, subscriber.is_allowed()).await?)
        {
            return Err(ended(EventsError::revoked()));
        }
        if is_due {
            self.recheck_at = Instant::now() + self.webhooks.limits.recheck_time;
        }
        self.subscriber = Some(subscriber);
        Ok(())
    }

    /// Deletes the subscription, and tells its receiver.
    pub(super) async fn terminate(&mut self, why: &EventsError) -> Result<(), Interruption> {
        self.attempts.abort_all();
        (self.reserved, self.queued) = (None, None);
        let judged = self.stored.sealed.clone();
        let delete = |found: &WebhookRecord| match found.sealed == judged {
            true => Change::Delete,
            false => Change::Keep,
        };
        self.update(delete).await?;
        // A refresh has given it new terms, which the next runner judges.
        if self.stored.sealed != judged {
            return self.save(true).await;
        }
        let (id, client) = (control_id("terminated"), &self.webhooks.client);
        let body = json!({"type": "terminated", "error": why.to_json()});
        let mut asked = Duration::ZERO;
        for pause in [Duration::ZERO, RETRY, 5 * RETRY] {
            sleep(pause.max(asked)).await;
            let _slot = self
                .slots
                .acquire(&self.host_slots, false, !pause.is_zero())
                .await;
            match client.post(&self.key, &self.terms, &id, &body).await {
                // The subscription is gone, so its last message is not kept for long.
                AttemptResult::Failed(_, wait) if wait <= 60 * RETRY => asked = wait,
                _ => break,
            }
        }
        Ok(())
    }
}
