//! Reads every record a page at a time, at the start and whenever a lease has ended.

use std::collections::HashSet;
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::store::Row;
use mcp_axum::store::record::{decode, random};
use tokio::task::coop::consume_budget;

use super::{PAGE, Scanner};
use crate::webhook::assignment::SkipReason;
use crate::webhook::record::{PREFIX, WebhookKey, WebhookRecord};

/// How often the records that another instance has inherited are read, until they name its lease.
const HEIR_CHECK: Duration = Duration::from_secs(5);

impl Scanner {
    pub(super) async fn needs_sweep(&self) -> Result<bool, Error> {
        let Some(swept_at) = self.swept_at else {
            return Ok(true);
        };
        let mut holders = HashSet::new();
        for (reason, _) in self.skipped.values() {
            match reason {
                SkipReason::InheritedBy(_) if swept_at.elapsed() >= HEIR_CHECK => return Ok(true),
                SkipReason::HeldBy(lease) | SkipReason::InheritedBy(lease) => holders.insert(lease),
                SkipReason::UnknownEvent | SkipReason::Unreadable => continue,
            };
        }
        for lease in holders {
            if !self.webhooks.is_held_elsewhere(lease).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads every record, and inherits those whose instance is gone. The instances that are left
    /// start at different digits, and so share them.
    pub(super) async fn sweep(&mut self) -> Result<(), Error> {
        let (webhooks, [start]) = (self.webhooks.clone(), random());
        // What is still held elsewhere is found again.
        let has_holder =
            |reason: &_| matches!(reason, SkipReason::HeldBy(_) | SkipReason::InheritedBy(_));
        self.skipped.retain(|_, (reason, _)| !has_holder(reason));
        let (host, start) = (&webhooks.host, format!("{PREFIX}{:x}", start % 16));
        for (mut after, end) in [(start.clone(), None), (String::new(), Some(&start))] {
            loop {
                let reading = host.store().records(PREFIX, &after, PAGE);
                let mut page = host.background().run_upkeep(reading).await?;
                page.retain(|(key, _)| end.is_none_or(|end| key < end));
                let next = page.last().map(|(key, _)| key.clone());
                for (key, record) in page {
                    let row = decode(&record).map(|value| Row {
                        value,
                        version: record.version,
                    });
                    self.look_at(WebhookKey(key[PREFIX.len()..].to_owned()), row.ok())
                        .await?;
                    consume_budget().await;
                }
                let Some(next) = next else { break };
                after = next;
            }
        }
        Ok(())
    }

    async fn look_at(
        &mut self,
        key: WebhookKey,
        row: Option<Row<WebhookRecord>>,
    ) -> Result<(), Error> {
        match row.filter(|row| row.value.lease.is_some()) {
            Some(row) => {
                let adoption = self.webhooks.adopt_row(&key, row, None, false).await?;
                self.note(key, adoption);
            }
            None if self.skipped.contains_key(&key) => {}
            None => drop(self.queue.insert(key)),
        }
        Ok(())
    }
}
