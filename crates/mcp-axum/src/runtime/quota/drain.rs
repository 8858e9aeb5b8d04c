//! The end of all work, at a shutdown.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::Quotas;
use crate::error::Error;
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
        match unless(self.abort.cancelled(), tokio::time::sleep(limit)).await {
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
