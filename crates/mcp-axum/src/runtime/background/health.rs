//! Finds out whether the store is down, with one probe at a time however many ask.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::Backoff;
use crate::store::{Store, StoreError, Write};
use crate::util::repeats::warn_repeated;

/// An answer is good for this long.
const FRESH: Duration = Duration::from_millis(250);
/// A store that takes longer to answer is not ready.
const ANSWER_TIME: Duration = Duration::from_secs(2);
/// No record has this key, so a probe changes nothing and needs no room.
pub(in crate::runtime) const PROBE_KEY: &str = "lease:";

pub(super) struct Health {
    store: Arc<dyn Store>,
    state: watch::Sender<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// With the time of the last probe's answer.
    Up(Option<Instant>),
    /// The first probe has been on its way since then.
    Probing(Instant),
    Down,
}

impl Health {
    pub(super) fn new(store: Arc<dyn Store>) -> Arc<Self> {
        let state = watch::Sender::new(State::Up(None));
        Arc::new(Self { store, state })
    }

    pub(super) fn is_down(&self) -> bool {
        *self.state.borrow() == State::Down
    }

    /// Starts to probe, unless that is under way or has just succeeded.
    pub(super) fn probe(self: &Arc<Self>) {
        let starts = self.state.send_if_modified(|state| {
            let is_due =
                matches!(state, State::Up(at) if at.is_none_or(|at| at.elapsed() >= FRESH));
            if is_due {
                *state = State::Probing(Instant::now());
            }
            is_due
        });
        if starts {
            tokio::spawn(probe_until_up(Arc::downgrade(self), self.store.clone()));
        }
    }

    pub(super) async fn up(&self) {
        self.wait_for(|state| matches!(state, State::Up(_))).await;
    }

    pub(super) async fn answers(self: &Arc<Self>) -> bool {
        self.probe();
        let state = *self.state.borrow();
        if let State::Probing(since) = state {
            let answered = self.wait_for(|now| *now != state);
            return timeout_at(since + ANSWER_TIME, answered).await.is_ok() && !self.is_down();
        }
        state != State::Down
    }

    async fn wait_for(&self, is_reached: impl FnMut(&State) -> bool) {
        // It fails only when the sender is gone, and `self` holds the sender.
        let _ = self.state.subscribe().wait_for(is_reached).await;
    }
}

async fn probe_until_up(health: Weak<Health>, store: Arc<dyn Store>) {
    let (started, mut backoff) = (Instant::now(), Backoff::up_to(Duration::from_secs(1)));
    loop {
        let answer = ask(&*store).await;
        let Some(state) = health.upgrade().map(|health| health.state.clone()) else {
            return;
        };
        let Err(error) = answer else {
            if state.send_replace(State::Up(Some(Instant::now()))) == State::Down {
                tracing::info!(after = ?started.elapsed(), "the store is back");
            }
            return;
        };
        if state.send_if_modified(|state| std::mem::replace(state, State::Down) != State::Down) {
            warn_repeated(
                "the store is down, and background work waits for it",
                &error,
            );
        }
        backoff.wait().await;
    }
}

/// A replica answers reads, so the probe is a write. A local store may have a single writer, which
/// a slow call can hold, and then a read will do.
async fn ask(store: &dyn Store) -> Result<(), StoreError> {
    let write = Write::delete(PROBE_KEY, 0);
    let patience = if store.is_shared() {
        Duration::MAX
    } else {
        FRESH
    };
    match timeout(patience, store.write(&write)).await {
        Ok(answer) => answer.map(drop),
        Err(_) => store.get(PROBE_KEY).await.map(drop),
    }
}
