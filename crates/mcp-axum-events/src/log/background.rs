//! The log's background tasks: giving positions to committed events, reading new ones, and pruning.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use mcp_axum::host::warn_repeated;
use mcp_axum::store::StoreError;
use mcp_axum::store::record::{digest, millis, now_ms};
use tokio::time::{Instant, sleep, timeout};

use super::{EventLog, PAGE};
use crate::limits::EventLimits;

/// The pause after a round of numbering is three times its length, within these bounds. So the
/// busier the machine is, the more commits one round serves.
const SHORTEST_PAUSE: Duration = Duration::from_millis(8);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How often to look anyway, in case a crash or the bus lost the signal of a commit.
const IDLE: Duration = Duration::from_secs(1);

/// The signal that the log has grown.
pub(super) static NEW_EVENTS: LazyLock<[u8; 32]> = LazyLock::new(|| digest(&[b"events"]));

impl EventLog {
    pub(crate) fn note_commit(&self) {
        self.numbering_wanted.notify_one();
    }

    /// Nothing reports the commit of the app's own transaction, so this looks often for a while.
    pub(crate) fn expect_commit(&self) {
        self.expects_commit.store(true, Ordering::Relaxed);
        self.numbering_wanted.notify_one();
    }

    /// Waits up to 2 s for a round of numbering that starts after this call.
    pub(crate) async fn wait_for_numbering(&self) {
        let mut rounds = self.rounds.subscribe();
        let done = (*rounds.borrow() + 2).next_multiple_of(2);
        self.numbering_wanted.notify_one();
        let _ = timeout(2 * IDLE, rounds.wait_for(|count| *count >= done)).await;
    }

    pub(crate) async fn run_background_tasks(self: Arc<Self>, limits: EventLimits) {
        tokio::join!(
            self.keep_numbering(),
            self.keep_following(),
            self.keep_pruning(&limits)
        );
    }

    async fn keep_numbering(&self) {
        let (mut announced, mut pause) = (None, IDLE);
        loop {
            let started = Instant::now();
            self.rounds.send_modify(|count| *count += 1);
            let numbered = self
                .host
                .background()
                .run_upkeep(self.journal.number())
                .await;
            self.rounds.send_modify(|count| *count += 1);
            match numbered {
                Ok(head) => {
                    *self.head.lock() = Some(head.position);
                    if head.is_behind {
                        self.numbering_wanted.notify_one();
                    }
                    if announced.replace(head.position) != Some(head.position) {
                        // An instance that does not hear this looks for itself.
                        let _ = timeout(IDLE, self.host.signal(&NEW_EVENTS)).await;
                    }
                    sleep((3 * started.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
                }
                Err(error) => {
                    warn_repeated(
                        "new events cannot be taken into the log; trying again",
                        &error,
                    );
                    sleep(IDLE).await;
                }
            }
            pause = match self.expects_commit.swap(false, Ordering::Relaxed) {
                true => Duration::from_millis(1),
                false => (pause * 2).min(IDLE),
            };
            let _ = timeout(pause, self.numbering_wanted.notified()).await;
        }
    }

    async fn keep_following(&self) {
        let mut grown = self.host.watch(&NEW_EVENTS);
        let (mut position, mut tidied) = (None, Instant::now());
        loop {
            if tidied.elapsed() >= IDLE {
                self.tail.tidy();
                tidied = Instant::now();
            }
            if self.tail.is_unwatched() {
                position = None;
            } else if let Err(error) = self.read_tail(&mut position).await {
                warn_repeated("new events cannot be read; trying again", &error);
                sleep(IDLE).await;
                continue;
            }
            grown.stale(IDLE).await;
        }
    }

    /// Reads to the end, or with no position starts there.
    async fn read_tail(&self, position: &mut Option<u64>) -> Result<(), StoreError> {
        self.host.listen().await;
        loop {
            let page = self.read_all(position.unwrap_or(u64::MAX)).await?;
            let is_last = page.entries.len() < PAGE;
            let after = position.unwrap_or(page.head.position);
            *position = Some(self.tail.extend(after, page));
            if is_last {
                return Ok(());
            }
        }
    }

    async fn keep_pruning(&self, limits: &EventLimits) {
        // Often enough that neither limit is passed by much, at a thousand events a second.
        let filling_time = Duration::from_millis(limits.backlog);
        let interval = (limits.retention.min(filling_time) / 4).clamp(IDLE / 10, 30 * IDLE);
        loop {
            sleep(interval).await;
            let before_ms = now_ms().saturating_sub(millis(limits.retention));
            // It can take long, so it does not hold up the other loops.
            let pruning = self.journal.prune(before_ms, limits.backlog);
            if let Err(error) = self.host.background().run(pruning).await {
                warn_repeated("old events cannot be dropped; trying again", &error);
            }
        }
    }
}
