//! One running call: its outbox, its questions, its unit of work and its task.

mod activity;
mod clearance;
mod handles;
mod idempotent;
mod notifier;
mod outbox;
mod preview;
mod progress;
mod questions;
mod unit;

use std::fmt;
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;

pub(crate) use clearance::Clearance;
pub use handles::Handles;
pub(crate) use idempotent::{
    REPLAYED, add_key_argument, bind_key_to_url, bound_to_url, drop_key, replay, respell_key,
    restate_key, settle, take_key,
};
pub use notifier::Notifier;
pub(crate) use outbox::{Outbox, Unsent};
pub use preview::Preview;
pub(crate) use preview::{PREVIEWED, add_preview_argument, mark_preview, take_preview};
pub use progress::{Log, Progress};
pub(crate) use questions::{Questions, ask_for_task, input_required};

use mcp_axum_protocol::ToolResult;
use tokio_util::sync::CancellationToken;
pub use unit::CommitStep;
pub(crate) use unit::{AbandonOnDrop, Transactional, Unit, Verdict};

use crate::auth::Principal;
use crate::config::{CallLimits, Overrides, Spec};
use crate::error::Error;
use crate::operations::activity::PendingEntry;
use crate::runtime::Runtime;
use crate::schema::checked_size;
use crate::task::record::job::Claim;
use crate::task::run::{self, JobRun, Promotion, TaskRun};
use crate::util::race::Latch;
use crate::wire::{Envelope, Outcome};

/// The state of one operation, shared by its driver, its reply and its extractors.
pub(crate) struct Call {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) envelope: Envelope,
    pub(crate) principal: Option<Principal>,
    /// That of the entry which it names, if it names one.
    pub(crate) spec: Option<Arc<Spec>>,
    pub(crate) limits: CallLimits,
    /// What the handler's `Cancellation` extractor sees.
    pub(crate) cancellation: Option<CancellationToken>,
    pub(crate) outbox: Outbox,
    pub(crate) questions: Questions,
    /// Ends the handler with this result, which the operation layers then see.
    pub(crate) halt: Latch<Result<Outcome, Error>>,
    /// Ends the call from outside its layers.
    pub(crate) stop: Latch<Stop>,
    pub(crate) unit: OnceLock<Arc<Unit>>,
    /// Set if the call is to run as a task.
    pub(crate) task: Option<Box<TaskRun>>,
    pub(crate) entered: AtomicBool,
    /// Whether it is a step in another call's transaction, which that call ends.
    pub(crate) is_step: bool,
    pub(crate) clearance: OnceLock<Box<Clearance>>,
    /// Set when its handler has been reached, and when that has ended.
    pub(crate) has_reached_handler: AtomicBool,
    pub(crate) has_left_handler: AtomicBool,
    pub(crate) log_entry: Option<Weak<PendingEntry>>,
}

pub(crate) enum Stop {
    ReaderLeft,
    Promoted(Box<Promotion>),
}

impl Call {
    /// One with no questions, no key and no task.
    pub(crate) fn new(
        runtime: &Arc<Runtime>,
        envelope: Envelope,
        principal: Option<Principal>,
        spec: Option<Arc<Spec>>,
        cancellation: Option<CancellationToken>,
    ) -> Self {
        let limits = spec.as_ref().map_or_else(
            // A stored task's result has already passed its own tool's limit.
            || Overrides {
                result_size: (envelope.method() == "tasks/get").then_some(usize::MAX),
                ..Overrides::default()
            },
            |spec| spec.limits,
        );
        Self {
            runtime: runtime.clone(),
            limits: limits.or(&runtime.settings.limits),
            envelope,
            principal,
            spec,
            cancellation,
            outbox: Outbox::default(),
            questions: Questions::default(),
            halt: Latch::default(),
            stop: Latch::default(),
            unit: OnceLock::new(),
            task: None,
            entered: AtomicBool::default(),
            is_step: false,
            clearance: OnceLock::new(),
            has_reached_handler: AtomicBool::default(),
            has_left_handler: AtomicBool::default(),
            log_entry: None,
        }
    }

    /// Runs `work`, which reads or checks `size` bytes of JSON, at the caller's cost.
    pub(crate) fn reading<T>(&self, size: usize, work: impl FnOnce() -> T) -> T {
        self.runtime
            .quotas
            .reading(size, self.principal.as_ref(), work)
    }

    /// The same for work that writes them.
    pub(crate) fn writing<T>(&self, size: usize, work: impl FnOnce() -> T) -> T {
        self.runtime
            .quotas
            .writing(size, self.principal.as_ref(), work)
    }

    /// Checks a result against its tool's output schema.
    pub(crate) fn check_output(&self, result: &ToolResult) -> Result<(), Error> {
        let Some(spec) = &self.spec else {
            return Ok(());
        };
        // A derived schema is checked only now and then.
        let json = (result.structured_content.as_ref()).filter(|_| spec.output.is_some());
        let size = checked_size(json.map_or(0, |json| json.get().len()), spec.output_nodes);
        self.reading(size, || spec.check_output(result))
    }

    /// For a call that has waited since it was admitted.
    pub(crate) fn check_switches(&self) -> Result<(), Error> {
        self.runtime
            .check_switches(self.principal.as_ref(), self.spec.as_deref())
    }

    /// Whether the handler goes on after the client has left.
    pub(crate) fn finishes_regardless(&self) -> bool {
        self.spec
            .as_ref()
            .is_some_and(|spec| spec.finish_regardless)
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.spec
            .as_ref()
            .is_some_and(|spec| spec.reply_budget.is_some())
    }

    /// Whether it has started to run as a task.
    pub(crate) fn is_task(&self) -> bool {
        self.task.as_ref().is_some_and(|run| run.id().is_some())
    }

    /// Set once it has started to run as a resumable task.
    pub(crate) fn job(&self) -> Option<(&JobRun, &Claim)> {
        let job = self.task.as_ref()?.job.as_ref()?;
        Some((job, job.claim()?))
    }

    /// The unit of the `Checkpoint::step` that is open.
    pub(crate) fn checkpoint_unit(&self) -> Option<Arc<Unit>> {
        self.job()?.0.checkpoint_unit()
    }

    /// Ends the handler from inside. Its driver drops it at this await.
    pub(crate) async fn end_with<T>(&self, result: Result<Outcome, Error>) -> T {
        self.halt.set(result);
        std::future::pending().await
    }

    pub(crate) fn unit(&self) -> &Arc<Unit> {
        self.unit
            .get_or_init(|| Unit::new(self.runtime.clone(), self.principal.as_ref(), None))
    }

    /// The unit that this call has to end.
    pub(crate) fn own_unit(&self) -> Option<&Arc<Unit>> {
        self.unit.get().filter(|_| !self.is_step)
    }

    /// Ends if the call's transaction is lost. It must be polled after the handler, which opens it.
    pub(crate) fn transaction_lost(&self) -> impl Future<Output = Result<Outcome, Error>> {
        poll_fn(
            |cx| match self.checkpoint_unit().as_ref().or(self.own_unit()) {
                Some(unit) => unit.poll_lost(cx).map(Err),
                None => Poll::Pending,
            },
        )
    }

    /// The last step before the handler's body. All that can refuse the call has run by now, so
    /// only here is a task stored or an idempotency key used.
    pub(crate) async fn enter(&self) {
        if self.unit.get().is_some() || self.task.is_some() {
            Box::pin(self.commit_to_running(false)).await;
        }
    }

    /// Enters early, because the key must be claimed inside the transaction.
    pub(crate) async fn begin_transaction(&self) {
        // A route's key was claimed before anyone knew of its transaction, and now moves into it.
        if self.entered.load(Ordering::Relaxed) && !self.unit().is_transactional() {
            let moved = async {
                self.unit().finish(Verdict::DidNothing).await?;
                self.claim(true).await
            };
            self.end_early(moved.await).await;
        } else {
            self.commit_to_running(true).await;
        }
        self.log_with(self.unit());
    }

    /// It never returns an error, which an extractor such as `Result<Tx, _>` could swallow and
    /// let the handler run unguarded. It ends the call instead.
    async fn commit_to_running(&self, transactional: bool) {
        if self.entered.swap(true, Ordering::Relaxed) || self.is_step {
            return;
        }
        let transactional = transactional || self.unit().is_preview();
        let early = async {
            if let Some(earlier) = self.replay_only().await? {
                return Ok(Some(earlier));
            }
            if self.task.is_some() {
                self.spend_approval().await?;
            }
            if let Some(existing) = run::enter(self, transactional).await? {
                return Ok(Some(existing));
            }
            self.claim(transactional).await
        };
        self.end_early(early.await).await;
    }

    /// Takes the call's key, or gives what an earlier call with it led to.
    async fn claim(&self, transactional: bool) -> Result<Option<Outcome>, Error> {
        if let Some((_, claim)) = self.job() {
            return JobRun::enter(self, claim, transactional).await;
        }
        match self.unit().claim(transactional).await {
            Ok(Some(recorded)) => idempotent::replay(&recorded).map(Some),
            Ok(None) => self.spend_approval().await.map(|()| None),
            // The call that holds the key may have become a task meanwhile.
            Err(error) => run::retried(self).await?.ok_or(error).map(Some),
        }
    }

    async fn end_early(&self, early: Result<Option<Outcome>, Error>) {
        if let Some(result) = early.transpose() {
            self.end_with(result).await
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.envelope.fmt(f)
    }
}
