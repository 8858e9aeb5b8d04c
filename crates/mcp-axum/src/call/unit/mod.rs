//! One request's unit of work: its claim on a key, its transaction, and what waits for the commit.

mod ending;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use ending::Verdict;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep};

use crate::error::Error;
use crate::runtime::{Lease, Runtime, Topic, Turn};
use crate::state::{Key, Standing, in_progress};
use crate::store::{Transaction, Write};

/// How long a duplicate waits for the first request before it is told to retry.
const PATIENCE: Duration = Duration::from_secs(2);

type Slot = Option<Box<dyn Transaction>>;

pub(crate) struct Unit {
    runtime: Arc<Runtime>,
    key: Option<Key>,
    transaction: Arc<tokio::sync::Mutex<Slot>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    claim: Option<Claim>,
    /// Takes back what a request used up, if it turns out to have done nothing.
    undo: Vec<Write>,
}

/// What waits for the commit of an open transaction.
#[derive(Default)]
struct Open {
    /// The version of the key's record inside the transaction.
    claimed: Option<i64>,
    turn: Option<Turn>,
    /// Each with the error for a conflict. The handler holds the transaction until it returns.
    writes: Vec<(Write, Error)>,
    topics: Vec<Topic>,
}

/// A key that is claimed outside any transaction.
struct Claim {
    lease: Arc<Lease>,
    version: i64,
    /// Unset while it is in doubt whether the claim was written.
    confirmed: bool,
}

impl Unit {
    pub(crate) fn new(runtime: Arc<Runtime>, key: Option<Key>) -> Arc<Self> {
        Arc::new(Self {
            runtime,
            key,
            transaction: Arc::default(),
            state: Mutex::default(),
        })
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    pub(crate) fn key(&self) -> Option<&Key> {
        self.key.as_ref()
    }

    pub(crate) fn is_transactional(&self) -> bool {
        self.state.lock().open.is_some()
    }

    /// Whether it holds a key with no transaction, so that nothing can undo its work.
    pub(crate) fn holds_key_alone(&self) -> bool {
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
            match key.look_up(&self.runtime).await? {
                None if transactional && self.begin(Some(key)).await? => return Ok(None),
                None if !transactional && self.claim_alone(key).await? => return Ok(None),
                None | Some(Standing::Running { .. }) if started.elapsed() >= PATIENCE => {
                    return Err(in_progress());
                }
                None | Some(Standing::Running { .. }) => sleep(pause).await,
                Some(ended) => return ended.into_recorded().map(Some),
            }
            pause = (pause * 2).min(PATIENCE / 8);
        }
    }

    async fn begin(&self, key: Option<&Key>) -> Result<bool, Error> {
        let turn = match key.map(|key| self.runtime.transacting.enter(&key.id)) {
            Some(None) => return Ok(false),
            turn => turn.flatten(),
        };
        let no_transactions = || {
            Error::internal(
                "the handler takes a transaction, but the endpoint's store has none; give the builder a database `store`",
            )
        };
        let mut transaction = self
            .runtime
            .store
            .begin()
            .await?
            .ok_or_else(no_transactions)?;
        // Nobody sees this record: it holds the key until the result replaces it.
        let claim = key.map(|key| key.write(&self.runtime, None, Standing::Unknown));
        if let Some(claim) = &claim
            && !transaction.write(claim).await?
        {
            return Ok(false);
        }
        *self.lend_transaction()? = Some(transaction);
        self.state.lock().open = Some(Open {
            claimed: claim.and_then(|claim| claim.version()),
            turn,
            ..Open::default()
        });
        Ok(true)
    }

    async fn claim_alone(&self, key: &Key) -> Result<bool, Error> {
        let lease = self.runtime.presence.lease(&self.runtime.store).await?;
        let write = key.write(
            &self.runtime,
            None,
            Standing::Running {
                lease: lease.id.clone(),
            },
        );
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

    /// Writes now, or with the open transaction. `conflict` is the error if its expectation fails.
    pub(crate) async fn write(&self, write: Write, conflict: Error) -> Result<(), Error> {
        if let Some(open) = &mut self.state.lock().open {
            open.writes.push((write, conflict));
            return Ok(());
        }
        if self.runtime.store.write(&write).await? {
            Ok(())
        } else {
            Err(conflict)
        }
    }

    /// Writes a new record that is taken back if the request ends having done nothing.
    pub(crate) async fn reserve(&self, write: Write, conflict: Error) -> Result<(), Error> {
        let undo = write
            .version()
            .filter(|_| !self.is_transactional())
            .map(|version| Write::delete(&write.key, version));
        self.write(write, conflict).await?;
        self.state.lock().undo.extend(undo);
        Ok(())
    }

    /// Publishes now, or after the open transaction commits.
    pub(crate) fn publish(&self, topic: Topic) {
        match &mut self.state.lock().open {
            Some(open) => open.topics.push(topic),
            None => self.runtime.hub.publish(topic),
        }
    }
}
