//! A fair queue for the store's limited number of transactions.
//!
//! A free permit goes to the waiting caller who holds the fewest, and among those to the one who
//! has waited longest. The last few permits go only to a caller who holds none, and a store can
//! bound how many one caller holds.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::auth::{Policy, owner_of};
use crate::error::Error;
use crate::store::Capacity;
use crate::util::digest::Digest;

/// Stands for all users of the app's own routes who have no principal.
pub(crate) const APP_USERS: Digest = [0xff; 32];

pub(crate) struct TransactionQueue {
    wait: Duration,
    state: Mutex<State>,
}

struct State {
    free: usize,
    reserved: usize,
    per_caller: usize,
    /// The anonymous caller of an endpoint with no authentication, who may take every permit.
    exempt: Option<Digest>,
    callers: HashMap<Digest, Caller>,
    /// The callers who wait, by the permits that they hold and then by their order of arrival.
    order: BTreeSet<(usize, u64, Digest)>,
    last_ticket: u64,
}

#[derive(Default)]
struct Caller {
    permits: usize,
    ticket: u64,
    waiting: VecDeque<oneshot::Sender<TransactionPermit>>,
}

/// The right to one open transaction, until this is dropped.
pub(crate) struct TransactionPermit {
    queue: Option<Arc<TransactionQueue>>,
    owner: Digest,
}

impl TransactionQueue {
    /// `None` for a store that does not say how many transactions it runs at once.
    pub(crate) fn new(capacity: Capacity, policy: Policy) -> Option<Arc<Self>> {
        let (permits, wait) = capacity.transactions?;
        let state = State {
            free: permits,
            reserved: if permits < 4 { 0 } else { (permits / 8).max(1) },
            per_caller: capacity.per_caller.unwrap_or(usize::MAX),
            exempt: (!policy.authenticates).then(|| *owner_of(None)),
            callers: HashMap::new(),
            order: BTreeSet::new(),
            last_ticket: 0,
        };
        Some(Arc::new(Self {
            wait,
            state: Mutex::new(state),
        }))
    }

    pub(crate) async fn acquire(
        self: &Arc<Self>,
        owner: Digest,
    ) -> Result<TransactionPermit, Error> {
        let (sender, granted) = oneshot::channel();
        self.state.lock().change(owner, |owner, ticket| {
            while owner
                .waiting
                .pop_front_if(|first| first.is_closed())
                .is_some()
            {}
            if owner.waiting.is_empty() {
                owner.ticket = ticket;
            }
            owner.waiting.push_back(sender);
        });
        self.grant_free_permits();
        let permit = tokio::time::timeout(self.wait, granted).await;
        permit.ok().and_then(Result::ok).ok_or_else(|| {
            Error::not_now(
                "store_busy",
                "the server's store is busy with other transactions",
            )
        })
    }

    fn grant_free_permits(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while let Some((owner, waiter)) = state.grant_next() {
            let queue = Some(self.clone());
            if let Err(mut unwanted) = waiter.send(TransactionPermit { queue, owner }) {
                unwanted.queue = None;
                state.release(owner);
            }
        }
    }
}

impl State {
    fn grant_next(&mut self) -> Option<(Digest, oneshot::Sender<TransactionPermit>)> {
        let has_room = |(permits, _, id): &&(usize, u64, Digest)| {
            *permits < self.per_caller || *id == APP_USERS || Some(*id) == self.exempt
        };
        let &(permits, _, id) = self.order.iter().find(has_room)?;
        let may_take_last = permits == 0 || Some(id) == self.exempt;
        if self.free <= if may_take_last { 0 } else { self.reserved } {
            return None;
        }
        self.free -= 1;
        self.change(id, |owner, _| {
            owner.permits += 1;
            Some((id, owner.waiting.pop_front()?))
        })
    }

    /// Frees one of a caller's permits, and moves the caller behind those who are already waiting.
    fn release(&mut self, id: Digest) {
        self.free += 1;
        self.change(id, |owner, ticket| {
            (owner.permits, owner.ticket) = (owner.permits - 1, ticket);
        });
    }

    /// Changes a caller's entry and updates `order`. `change` is given the next arrival number.
    fn change<T>(&mut self, id: Digest, change: impl FnOnce(&mut Caller, u64) -> T) -> T {
        let owner = self.callers.entry(id).or_default();
        self.order.remove(&(owner.permits, owner.ticket, id));
        self.last_ticket += 1;
        let changed = change(owner, self.last_ticket);
        if !owner.waiting.is_empty() {
            self.order.insert((owner.permits, owner.ticket, id));
        } else if owner.permits == 0 {
            self.callers.remove(&id);
        }
        changed
    }
}

impl Drop for TransactionPermit {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            queue.state.lock().release(self.owner);
            queue.grant_free_permits();
        }
    }
}
