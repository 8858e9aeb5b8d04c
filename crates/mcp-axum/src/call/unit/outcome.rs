//! Records the outcome of an idempotent call that has no transaction.

use tokio::sync::oneshot;

use crate::runtime::{Account, FinalWrite, LARGEST_RETRIED, Runtime};
use crate::store::Write;

pub(super) struct OutcomeWrite {
    pub(super) account: Account,
    pub(super) whole: Write,
    /// In place of a result: that the outcome is unknown.
    pub(super) brief: Option<Write>,
    /// Is dropped after the first attempt.
    pub(super) attempted: parking_lot::Mutex<Option<oneshot::Sender<()>>>,
}

impl OutcomeWrite {
    async fn attempt(&self, runtime: &Runtime, write: &Write) -> bool {
        let charge = runtime.usage.charge_for(write);
        let written = runtime.usage.write(self.account, write, charge).await;
        if let Err(error) = &written {
            crate::util::repeats::warn_repeated(
                "an idempotent call's outcome could not be recorded",
                &error,
            );
        }
        self.attempted.lock().take();
        written.is_ok()
    }
}

impl FinalWrite for OutcomeWrite {
    async fn whole(&self, runtime: &Runtime) -> bool {
        self.attempt(runtime, &self.whole).await
    }

    async fn brief(&self, runtime: &Runtime) -> bool {
        match &self.brief {
            Some(brief) => self.attempt(runtime, brief).await,
            None => false,
        }
    }

    fn drop_large_result(&mut self) {
        let is_large = self.whole.value().len() > LARGEST_RETRIED;
        if let Some(brief) = self.brief.take_if(|_| is_large) {
            self.whole = brief;
        }
    }
}
