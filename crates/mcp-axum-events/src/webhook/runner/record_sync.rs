//! Reloads and saves a runner's record, rechecks access, and ends a subscription that has lost it.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::host::Host;
use mcp_axum::store::Write;
use mcp_axum::store::record::now_ms;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Interruption, RETRY, Runner};
use crate::subscriber::Subscriber;
use crate::webhook::client::{AttemptResult, control_id};
use crate::webhook::record::{DeliveryStatus, FailureKind, WebhookRecord};
use crate::wire::EventsError;

/// How often the outcome of attempts is saved. A kill repeats the deliveries since then.
const SAVE: Duration = Duration::from_secs(1);
/// The same for a position that has only passed over events.
const SAVE_POSITION: Duration = Duration::from_secs(30);

/// Delivery results that are not in the record yet. A refresh clears the record's two flags, so a
/// runner only ever sets them.
pub(super) struct Unsaved {
    pub(super) has_outcome: bool,
    pub(super) suspends: bool,
    pub(super) has_missed: bool,
    pub(super) delivered_at_ms: Option<u64>,
    pub(super) failure: Option<(FailureKind, u64)>,
}

impl Unsaved {
    pub(super) fn after(status: &DeliveryStatus) -> Self {
        Self {
            has_outcome: false,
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
            } else if self.unsaved.has_outcome {
                SAVE
            } else if self.settled_to() != self.stored.position {
                SAVE_POSITION
            } else {
                return None;
            };
        Some(self.saved_at.map_or(now, |at| at + pause))
    }

    /// Reads the record again, applies what a refresh has changed, and gives its version.
    pub(super) async fn reload(&mut self) -> Result<i64, Interruption> {
        let (host, started) = (&self.webhooks.host, Instant::now());
        let found = WebhookRecord::read(host, &self.key).await?;
        let is_ours = |(found, _): &(WebhookRecord, i64)| {
            (&found.salt, &found.lease) == (&self.stored.salt, &self.stored.lease)
                && !found.time_left().is_zero()
        };
        let (found, version) = found.filter(is_ours).ok_or(Interruption::Lost)?;
        if found.sealed != self.stored.sealed {
            self.terms = Arc::new(found.terms(host, &self.key).ok_or(Interruption::Lost)?);
            self.subscriber = None;
        }
        if self.stored.status.is_suspended && !found.status.is_suspended {
            self.retry_queue.resume();
        }
        (self.stored, self.read_at) = (found, Some(started));
        Ok(version)
    }

    pub(super) async fn save(&mut self, releases: bool) -> Result<(), Interruption> {
        loop {
            let version = self.reload().await?;
            let mut next = self.stored.clone();
            next.position = self.settled_to();
            next.status.is_suspended |= self.unsaved.suspends;
            next.status.has_missed |= self.unsaved.has_missed;
            next.status.delivered_at_ms = self.unsaved.delivered_at_ms;
            next.status.failure = self.unsaved.failure;
            next.lease.take_if(|_| releases);
            if next
                .write(&self.webhooks.host, &self.key, Some(version))
                .await?
            {
                self.unsaved = Unsaved::after(&next.status);
                (self.stored, self.saved_at) = (next, Some(Instant::now()));
                return Ok(());
            }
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
        if host.is_revoked(who, asked_at_ms).await? || (is_due && !subscriber.is_allowed().await?) {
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
        let judged = self.stored.sealed.clone();
        loop {
            let delete = Write::delete(self.key.0.clone(), self.reload().await?);
            // A refresh has given it new terms, which the next runner judges.
            if self.stored.sealed != judged {
                return self.save(true).await;
            }
            if self.webhooks.host.store().write(&delete).await? {
                break;
            }
        }
        let (id, client) = (control_id("terminated"), &self.webhooks.client);
        let body = json!({"type": "terminated", "error": why.to_json()});
        let mut asked = Duration::ZERO;
        for pause in [Duration::ZERO, RETRY, 5 * RETRY] {
            sleep(pause.max(asked)).await;
            match client.post(&self.key, &self.terms, &id, &body).await {
                // The subscription is gone, so its last message is not kept for long.
                AttemptResult::Failed(_, wait) if wait <= 60 * RETRY => asked = wait,
                _ => break,
            }
        }
        Ok(())
    }
}
