//! One request's unit of work: its claim on a key, its transaction, and what waits for the commit.

mod ending;
mod outcome;
mod shared;
mod transactional;
mod writes;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

pub(crate) use ending::{AbandonOnDrop, Verdict};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep};
pub(crate) use transactional::Transactional;
use transactional::was_proven;
pub use writes::CommitStep;

use crate::auth::{Principal, owner_of};
use crate::error::Error;
use crate::runtime::{
    APP_USERS, Account, Charge, KeyGuard, Lease, Runtime, Topic, TransactionPermit,
};
use crate::state::{Key, KeyState, in_progress};
use crate::store::{LostFuture, Transaction, Write};
use crate::util::digest::Digest;

/// How long a duplicate waits for the first request before it is told to retry.
const PATIENCE: Duration = Duration::from_secs(2);

type Slot = Option<Box<dyn Transaction>>;

pub(crate) struct Unit {
    runtime: Arc<Runtime>,
    who: Option<Principal>,
    key: Option<Key>,
    /// Whose turn its transaction takes in the queue.
    queued_as: Digest,
    /// Whether its transaction is checked and rolled back where another would commit.
    is_preview: bool,
    transaction: Arc<tokio::sync::Mutex<Slot>>,
    /// Whether its handler has taken the transaction.
    transacted: AtomicBool,
    /// The version of the key's record, once a transaction has written its result.
    result_version: Mutex<Option<i64>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    claim: Option<Claim>,
    /// Whether the claim moves into a transaction if the handler takes one.
    may_move: bool,
    /// The route that it calls, if that is declared `transactional`.
    declared_route: Option<String>,
    /// Takes back what a request used up, if it turns out to have done nothing.
    undo: Vec<(Write, Charge)>,
}

/// What waits for the commit of an open transaction.
#[derive(Default)]
struct Open {
    /// The version of the key's record inside the transaction.
    claimed: Option<i64>,
    key_guard: Option<KeyGuard>,
    permit: Option<TransactionPermit>,
    lost: Option<LostFuture>,
    /// Each with the error for a conflict. The handler holds the transaction until it returns.
    writes: Vec<(Write, Charge, Error)>,
    topics: BTreeSet<Topic>,
    steps: Vec<Box<dyn CommitStep>>,
    /// How many calls have run inside it, as the steps of a plan do.
    calls_inside: usize,
    /// Whether one of them may have left half of its writes.
    has_failed_call: bool,
}

/// A key that is claimed outside any transaction.
struct Claim {
    lease: Arc<Lease>,
    version: i64,
    /// Unset while it is in doubt whether the claim was written.
    confirmed: bool,
}

impl Unit {
    pub(crate) fn new(
        runtime: Arc<Runtime>,
        who: Option<&Principal>,
        key: Option<Key>,
    ) -> Arc<Self> {
        Arc::new(Self::unshared(runtime, who, key))
    }

    /// For a request to one of the app's own routes, which starts a transaction if its handler
    /// takes one.
    pub(crate) fn of_app(runtime: Arc<Runtime>, who: Option<&Principal>) -> Arc<Self> {
        let mut unit = Self::unshared(runtime, who, None);
        unit.state.get_mut().may_move = true;
        if who.is_none() {
            unit.queued_as = APP_USERS;
        }
        Arc::new(unit)
    }

    pub(crate) fn preview(runtime: Arc<Runtime>, who: Option<&Principal>) -> Arc<Self> {
        Arc::new(Self {
            is_preview: true,
            ..Self::unshared(runtime, who, None)
        })
    }

    pub(crate) fn is_preview(&self) -> bool {
        self.is_preview
    }

    fn unshared(runtime: Arc<Runtime>, who: Option<&Principal>, key: Option<Key>) -> Self {
        Self {
            runtime,
            who: who.cloned(),
            key,
            queued_as: *owner_of(who),
            is_preview: false,
            transaction: Arc::default(),
            transacted: AtomicBool::new(false),
            result_version: Mutex::default(),
            state: Mutex::default(),
        }
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    pub(crate) fn key(&self) -> Option<&Key> {
        self.key.as_ref()
    }

    fn account(&self) -> Account {
        self.runtime.usage.account_of(self.who.as_ref())
    }

    fn key_write(&self, key: &Key, expected: Option<i64>, standing: KeyState) -> Write {
        key.write(&self.runtime, self.who.as_ref(), expected, standing)
    }

    /// Is ready once, if the store says that the open transaction is beyond saving.
    pub(crate) fn poll_lost(&self, cx: &mut Context<'_>) -> Poll<Error> {
        let mut state = self.state.lock();
        let Some(lost) = state.open.as_mut().map(|open| &mut open.lost) else {
            return Poll::Pending;
        };
        let polled = lost
            .as_mut()
            .map_or(Poll::Pending, |lost| lost.as_mut().poll(cx));
        lost.take_if(|_| polled.is_ready());
        polled.map(Error::from)
    }

    pub(crate) fn is_transactional(&self) -> bool {
        self.state.lock().open.is_some()
    }

    /// Whether its handler has taken the transaction, even if that has ended.
    pub(crate) fn has_transacted(&self) -> bool {
        self.transacted.load(Ordering::Relaxed)
    }

    /// Whether it holds a key with no transaction, so that nothing can undo its work.
    pub(crate) fn holds_key_without_transaction(&self) -> bool {
        self.state.lock().claim.is_some()
    }

    pub(crate) fn lend_transaction(&self) -> Result<OwnedMutexGuard<Slot>, Error> {
        let held = "the transaction is still held elsewhere; \
                    take it once, and do not let it outlive the handler";
        self.transaction
            .clone()
            .try_lock_owned()
            .map_err(|_| Error::internal(held))
    }

    /// Takes the key for this request, or gives the result that is recorded under it.
    pub(crate) async fn claim(&self, transactional: bool) -> Result<Option<Box<RawValue>>, Error> {
        let Some(key) = &self.key else {
            if transactional {
                self.begin(None).await?;
            }
            return Ok(None);
        };
        let (started, mut pause) = (Instant::now(), Duration::from_millis(10));
        loop {
            let standing = key.look_up(&self.runtime, self.who.as_ref()).await?;
            if standing.is_none() {
                self.runtime.usage.admit(self.account()).await?;
            }
            match standing {
                None if transactional && self.begin(Some(key)).await? => return Ok(None),
                None if !transactional && self.claim_without_transaction(key).await? => {
                    return Ok(None);
                }
                None | Some(KeyState::Running { .. }) if started.elapsed() >= PATIENCE => {
                    return Err(in_progress());
                }
                None | Some(KeyState::Running { .. }) => sleep(pause).await,
                Some(ended) => return ended.into_recorded().map(Some),
            }
            pause = (pause * 2).min(PATIENCE / 8);
        }
    }

    /// Claims the key with no transaction, for a handler that may yet take one.
    pub(crate) async fn claim_movably(&self) -> Result<Option<Box<RawValue>>, Error> {
        self.state.lock().may_move = true;
        self.claim(false).await
    }

    /// Notes that the handler takes the transaction, and moves a movable claim into one.
    pub(crate) async fn take_transaction(&self) -> Result<(), Error> {
        if self.state.lock().may_move {
            self.finish(Verdict::DidNothing).await?;
            // A duplicate came in between, and a retry gets its result.
            if self.claim(true).await?.is_some() {
                return Err(in_progress());
            }
        }
        self.transacted
            .store(self.is_transactional(), Ordering::Relaxed);
        Ok(())
    }

    /// Opens a transaction that claims no key.
    pub(crate) async fn open_transaction(&self) -> Result<(), Error> {
        self.begin(None).await.map(drop)
    }

    async fn begin(&self, key: Option<&Key>) -> Result<bool, Error> {
        let key_guard = match key.map(|key| self.runtime.keys_in_transaction.enter(&key.id)) {
            Some(None) => return Ok(false),
            key_guard => key_guard.flatten(),
        };
        let no_transactions = || {
            Error::internal(
                "the call needs a transaction, but the endpoint's store has none; give the builder a database `store`",
            )
        };
        let permit = match &self.runtime.queue {
            Some(queue) => Some(queue.acquire(self.queued_as).await?),
            None => None,
        };
        // Nobody sees this record: it holds the key until the result replaces it.
        let claim = key.map(|key| self.key_write(key, None, KeyState::Unknown));
        let begun = match &claim {
            Some(claim) => self.runtime.store.begin_with(claim).await?,
            None => self.runtime.store.begin().await?.map(|it| (it, true)),
        };
        let (mut transaction, has_key) = begun.ok_or_else(no_transactions)?;
        if !has_key {
            return Ok(false);
        }
        let lost = transaction.lost();

        *self.lend_transaction()? = Some(transaction);
        self.state.lock().open = Some(Open {
            claimed: claim.and_then(|claim| claim.version()),
            key_guard,
            permit,
            lost,
            ..Open::default()
        });
        Ok(true)
    }

    async fn claim_without_transaction(&self, key: &Key) -> Result<bool, Error> {
        let lease = self.runtime.leases.lease(&self.runtime.store).await?;
        let route = self.state.lock().declared_route.clone();
        let is_provisional = match route {
            Some(route) => was_proven(&self.runtime, &route).await?,
            None => false,
        };
        let running = KeyState::Running {
            lease: lease.id.clone(),
            is_provisional,
        };
        let write = self.key_write(key, None, running);
        let version = write.version().unwrap_or_default();
        self.state.lock().claim = Some(Claim {
            lease: lease.clone(),
            version,
            confirmed: false,
        });
        let won = self.runtime.store.write(&write).await?;
        self.state.lock().claim = won.then_some(Claim {
            lease,
            version,
            confirmed: true,
        });
        Ok(won)
    }
}
