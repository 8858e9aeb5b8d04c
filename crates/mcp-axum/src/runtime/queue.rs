//! Shares the store's transactions out between callers.
//!
//! A free seat goes to the waiting owner who has the fewest, and among those to the one who has
//! waited longest. The last few seats go only to an owner who has none.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::auth::{Policy, Principal, owner_of};
use crate::error::Error;
use crate::util::digest::Digest;

pub(crate) struct Queue {
    wait: Duration,
    state: Mutex<State>,
}

struct State {
    free: usize,
    reserved: usize,
    /// Where nobody is authenticated, anonymous callers have nobody to leave seats for.
    exempt: Option<Digest>,
    owners: HashMap<Digest, Owner>,
    /// The owners who wait, by their seats and then their tickets.
    order: BTreeSet<(usize, u64, Digest)>,
    last_ticket: u64,
}

#[derive(Default)]
struct Owner {
    seats: usize,
    ticket: u64,
    waiting: VecDeque<oneshot::Sender<Seat>>,
}

/// The right to one open transaction, until this is dropped.
pub(crate) struct Seat {
    queue: Option<Arc<Queue>>,
    owner: Digest,
}

impl Queue {
    pub(crate) fn new((seats, wait): (usize, Duration), policy: Policy) -> Arc<Self> {
        let state = State {
            free: seats,
            reserved: if seats < 4 { 0 } else { (seats / 8).max(1) },
            exempt: (!policy.authenticates).then(|| *owner_of(None)),
            owners: HashMap::new(),
            order: BTreeSet::new(),
            last_ticket: 0,
        };
        Arc::new(Self {
            wait,
            state: Mutex::new(state),
        })
    }

    pub(crate) async fn seat(self: &Arc<Self>, who: Option<&Principal>) -> Result<Seat, Error> {
        let (sender, seated) = oneshot::channel();
        self.state.lock().change(*owner_of(who), |owner, ticket| {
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
        self.fill_seats();
        let seat = tokio::time::timeout(self.wait, seated).await;
        seat.ok().and_then(Result::ok).ok_or_else(|| {
            Error::not_now(
                "store_busy",
                "the server's store is busy with other transactions",
            )
        })
    }

    fn fill_seats(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while let Some((owner, waiter)) = state.seat_next() {
            let queue = Some(self.clone());
            if let Err(mut unwanted) = waiter.send(Seat { queue, owner }) {
                unwanted.queue = None;
                state.free_seat(owner);
            }
        }
    }
}

impl State {
    fn seat_next(&mut self) -> Option<(Digest, oneshot::Sender<Seat>)> {
        let &(seats, _, id) = self.order.first()?;
        let may_take_last = seats == 0 || Some(id) == self.exempt;
        if self.free <= if may_take_last { 0 } else { self.reserved } {
            return None;
        }
        self.free -= 1;
        self.change(id, |owner, _| {
            owner.seats += 1;
            Some((id, owner.waiting.pop_front()?))
        })
    }

    /// Its owner goes behind those who are already waiting.
    fn free_seat(&mut self, id: Digest) {
        self.free += 1;
        self.change(id, |owner, ticket| {
            (owner.seats, owner.ticket) = (owner.seats - 1, ticket);
        });
    }

    /// Changes an owner, with a new ticket at hand, and keeps the order true.
    fn change<T>(&mut self, id: Digest, change: impl FnOnce(&mut Owner, u64) -> T) -> T {
        let owner = self.owners.entry(id).or_default();
        self.order.remove(&(owner.seats, owner.ticket, id));
        self.last_ticket += 1;
        let changed = change(owner, self.last_ticket);
        if !owner.waiting.is_empty() {
            self.order.insert((owner.seats, owner.ticket, id));
        } else if owner.seats == 0 {
            self.owners.remove(&id);
        }
        changed
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            queue.state.lock().free_seat(self.owner);
            queue.fill_seats();
        }
    }
}
