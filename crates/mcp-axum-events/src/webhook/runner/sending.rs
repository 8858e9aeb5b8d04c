//! From the log to the receiver.

use mcp_axum::Error;
use mcp_axum::internal::{digest, now_ms};
use serde_json::json;

use super::Runner;
use crate::kind::Verdict;
use crate::log::Batch;
use crate::meters;
use crate::webhook::courier::Outcome;
use crate::webhook::outbox::{Sequel, Settled};
use crate::webhook::record::Failure;
use crate::wire::{self, Mode};

impl Runner {
    pub(super) async fn take(&mut self, batch: Batch) -> Result<(), Error> {
        let Some(subscriber) = &self.subscriber else {
            return Ok(());
        };
        if let Some(position) = batch.gap {
            meters::gap(subscriber.name(), Mode::Webhook);
            self.outbox.push(position, None);
            self.follower.advance(position);
        }
        for entry in batch.entries {
            let position = entry.position;
            match subscriber.judge(&entry).await? {
                Verdict::Send => self.outbox.push(position, Some(entry)),
                Verdict::Pass => {}
                Verdict::Lost => {
                    meters::gap(subscriber.name(), Mode::Webhook);
                    self.outbox.push(position, None);
                }
            }
            self.follower.advance(position);
        }
        Ok(())
    }

    pub(super) fn send_due(&mut self) {
        while self.may_send() {
            let spare = (!self.attempts.is_empty()).then(|| self.spare.clone().try_acquire_owned());
            let Ok(spare) = spare.transpose() else { return };
            let Some((position, event)) = self.outbox.take_due() else {
                return;
            };
            let settled = self.outbox.settled_to(Some(position));
            let cursor = self.cursors.at(settled.unwrap_or(position));
            // The same on every attempt and instance, so that a receiver can drop repeats.
            let id = digest(&[self.stored.salt.as_bytes(), &position.to_be_bytes()]);
            let id = hex::encode(&id[..16]);
            let (id, body) = match event {
                Some(entry) => (
                    format!("msg_{id}"),
                    wire::occurrence(&self.stored.event, &entry, Some(cursor)),
                ),
                None => (
                    format!("msg_gap_{id}"),
                    json!({"type": "gap", "cursor": cursor}),
                ),
            };
            let (webhooks, key, terms) =
                (self.webhooks.clone(), self.key.clone(), self.terms.clone());
            self.attempts.spawn(async move {
                let _spare = spare;
                (
                    position,
                    webhooks.courier.post(&key, &terms, &id, &body).await,
                )
            });
        }
    }

    pub(super) fn settle(&mut self, position: u64, outcome: Outcome) {
        let kind = self.webhooks.kinds.get(self.stored.event.as_str());
        let name = kind.map_or("", |kind| kind.rules.name);
        self.news.has_outcome = true;
        match outcome {
            Outcome::Accepted => {
                (self.news.delivered_at_ms, self.news.failure) = (Some(now_ms()), None);
                match self.outbox.settle(position) {
                    Settled::Event(entry) => meters::delivered(name, Mode::Webhook, &entry),
                    Settled::GivenUp => meters::gap(name, Mode::Webhook),
                    Settled::Word => {}
                }
            }
            Outcome::Declined => {
                self.news.note(Failure::Refused);
                self.outbox.settle(position);
            }
            Outcome::Failed(failure, wait) => {
                self.outbox.pause(wait);
                self.news.note(failure);
                match self.outbox.fail(position) {
                    Sequel::Retry => {}
                    Sequel::Gap => meters::gap(name, Mode::Webhook),
                    Sequel::Untold => self.news.has_missed = true,
                    Sequel::Suspend if self.is_suspended() => {}
                    Sequel::Suspend => {
                        meters::webhook_suspended();
                        self.news.suspends = true;
                    }
                }
            }
        }
    }
}
