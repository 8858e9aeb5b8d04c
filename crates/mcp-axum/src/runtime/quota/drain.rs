//! Refuses new work at a shutdown, and waits for the work that is running.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Quotas;
use crate::error::Error;
use crate::util::clock;
use crate::util::race::unless;

impl Quotas {
    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(SeqCst)
    }

    pub(crate) fn refuse_new_work(&self) {
        self.draining.store(true, SeqCst);
        self.closing.cancel();
    }

    /// Waits until work has passed the time limit `name`, or the drain time is up.
    pub(crate) async fn out_of_time(&self, name: &'static str, limit: Duration) -> Error {
        let deadline = clock::deadline(Instant::now(), limit);
        self.out_of_time_at(deadline, name, limit).await
    }

    /// The same for work that has used some of its `limit`.
    pub(crate) async fn out_of_time_at(
        &self,
        deadline: Instant,
        name: &'static str,
        limit: Duration,
    ) -> Error {
        match unless(self.abort.cancelled(), sleep_until(deadline)).await {
            Ok(()) => Error::stopped_by_shutdown(),
            Err(()) => Error::cut_off(name, format_args!("{limit:?}")),
        }
    }

    /// Waits, once draining, until no permit is left.
    pub(crate) async fn drained(&self) {
        loop {
            let released = self.idle.notified();
            if self.running.iter().all(|count| count.load(SeqCst) == 0) {
                return;
            }
            released.await;
        }
    }
}
