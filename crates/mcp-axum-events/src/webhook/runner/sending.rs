//! Queues events from the log, sends those that are due, and records the results.

use data_encoding::HEXLOWER;
use futures_util::FutureExt;
use mcp_axum::Error;
use mcp_axum::store::record::{digest, now_ms};
use serde_json::json;
use tokio::time::Instant;

use super::Runner;
use crate::log::Batch;
use crate::subscriber::Decision;
use crate::telemetry;
use crate::webhook::client::AttemptResult;
use crate::webhook::record::FailureKind;
use crate::webhook::retry_queue::{NextStep, Settled};
use crate::wire::{self, Mode};

impl Runner {
    pub(super) async fn take(&mut self, batch: Batch) -> Result<(), Error> {
        let Some(subscriber) = &self.subscriber else {
            return Ok(());
        };
        self.unsaved.read_at.get_or_insert_with(Instant::now);
        if let Some(position) = batch.gap {
            telemetry::gap(subscriber.name(), Mode::Webhook);
            self.retry_queue.push(position, None);
            self.log_reader.advance(position);
        }
        for entry in batch.entries {
            let position = entry.position;
            match self.in_turn(subscriber, subscriber.decide(&entry)).await? {
                Decision::Send => self.retry_queue.push(position, Some(entry)),
                Decision::Skip => {}
                Decision::Unreadable => {
                    telemetry::gap(subscriber.name(), Mode::Webhook);
                    self.retry_queue.push(position, None);
                }
            }
            self.log_reader.advance(position);
        }
        Ok(())
    }

    pub(super) fn send_due(&mut self) {
        while self.send_at().is_some_and(|at| at <= Instant::now()) {
            let Some(slot) = (self.reserved.take()).or_else(|| self.next_slot().now_or_never())
            else {
                return;
            };
            let Some((position, event)) = self.retry_queue.take_due() else {
                return;
            };
            let settled = self.retry_queue.settled_to(Some(position));
            let cursor = self.cursors.at(settled.unwrap_or(position));
            // The same on every attempt and instance, so that a receiver can drop repeats.
            let id = digest(&[self.stored.salt.as_bytes(), &position.to_be_bytes()]);
            let id = HEXLOWER.encode(&id[..16]);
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
                let _slot = slot;
                (
                    position,
                    webhooks.client.post(&key, &terms, &id, &body).await,
                )
            });
        }
    }

    pub(super) fn settle(&mut self, position: u64, outcome: AttemptResult) {
        let kind = self.webhooks.event_types.get(self.stored.event.as_str());
        let name = kind.map_or("", |kind| kind.rules.name);
        self.unsaved.has_outcome = true;
        match outcome {
            AttemptResult::Accepted => {
                (self.unsaved.delivered_at_ms, self.unsaved.failure) = (Some(now_ms()), None);
                match self.retry_queue.settle(position) {
                    Settled::Event(entry) => telemetry::delivered(name, Mode::Webhook, &entry),
                    Settled::GivenUp => telemetry::gap(name, Mode::Webhook),
                    Settled::GapNotice => {}
                }
            }
            AttemptResult::Declined => {
                self.unsaved.note(FailureKind::Refused);
                self.retry_queue.settle(position);
            }
            AttemptResult::Failed(failure, wait) => {
                self.retry_queue.pause(wait);
                self.unsaved.note(failure);
                match self.retry_queue.fail(position) {
                    NextStep::Retry => {}
                    NextStep::Gap => telemetry::gap(name, Mode::Webhook),
                    NextStep::GapUnreported => self.unsaved.has_missed = true,
                    NextStep::Suspend if self.is_suspended() => {}
                    NextStep::Suspend => {
                        telemetry::webhook_suspended();
                        self.unsaved.suspends = true;
                    }
                }
            }
        }
    }
}
