//! Publish and subscribe within this instance, with a relay to the others.
//!
//! A watcher has one flag for each of its topics and no queue, so repeats coalesce, memory is
//! bounded, and nothing can overflow.

mod relay;
mod signal;
mod topic;

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;
use parking_lot::{Mutex, RwLock};

use self::relay::Relay;
pub use self::signal::SignalWatch;
pub(crate) use self::topic::{Audience, Topic};
use crate::store::{Bus, StoreError, Transaction};

pub(crate) struct Hub {
    watchers: Arc<Watchers>,
    relay: Option<Relay>,
}

/// A watcher, and the topic's index in that watcher's list.
type Interest = (Arc<Flags>, usize);

#[derive(Default)]
struct Watchers {
    /// Ordered, so that one topic's watchers are found without a look at any other.
    interests: RwLock<BTreeMap<(Topic, u64), Interest>>,
    next_id: AtomicU64,
    closed: AtomicBool,
}

#[derive(Default)]
struct Flags {
    raised: Mutex<BTreeSet<usize>>,
    waker: AtomicWaker,
    /// Set for a watcher that must tell a change from one that may have been missed.
    exact: bool,
}

/// The index that an exact watcher is given when a change may have been missed.
const GAP: usize = usize::MAX;

impl Flags {
    fn raise(&self, index: usize) {
        self.raised.lock().insert(index);
        self.waker.wake();
    }
}

impl Watchers {
    fn deliver(&self, topic: Topic) {
        let (first, last) = topic.reach();
        self.interests
            .read()
            .range((first, 0)..=(last, u64::MAX))
            .for_each(|(_, (flags, index))| flags.raise(*index));
    }

    /// Tells every watcher that its topics may have changed, as after a gap on the bus.
    fn refresh_all(&self) {
        let interests = self.interests.read();
        // Caches are exact, and must hear before a client is told to read them again.
        for exact in [true, false] {
            interests
                .iter()
                .filter(|((topic, _), (flags, _))| *topic != Topic::CLOSING && flags.exact == exact)
                .for_each(|(_, (flags, index))| flags.raise(if exact { GAP } else { *index }));
        }
    }
}

impl Hub {
    pub(crate) fn new(bus: Option<Arc<dyn Bus>>) -> Self {
        let watchers = Arc::new(Watchers::default());
        Self {
            relay: bus.map(|bus| Relay::new(bus, watchers.clone())),
            watchers,
        }
    }

    pub(crate) fn has_bus(&self) -> bool {
        self.relay.is_some()
    }

    pub(crate) fn publish_locally(&self, topic: Topic) {
        self.watchers.deliver(topic);
    }

    pub(crate) fn publish(&self, topic: Topic) {
        self.watchers.deliver(topic);
        if let Some(relay) = &self.relay {
            relay.send(topic);
        }
    }

    /// Has the commit tell the other instances, and says whether it will.
    pub(crate) async fn publish_in(
        &self,
        transaction: &mut dyn Transaction,
        topics: &BTreeSet<Topic>,
    ) -> Result<bool, StoreError> {
        match &self.relay {
            Some(relay) => relay.send_in(transaction, topics).await,
            None => Ok(false),
        }
    }

    /// Sees every change that is published after this returns.
    pub(crate) async fn watch(&self, topics: Vec<Topic>) -> Watch {
        let watch = self.register(topics, false);
        self.listen().await;
        watch
    }

    /// It hears other instances once [`listen`](Self::listen) has returned.
    pub(crate) fn watch_for_cache(&self, topic: Topic) -> Watch {
        self.register(vec![topic], true)
    }

    /// Starts to hear the other instances, at first use.
    pub(crate) async fn listen(&self) {
        if let Some(relay) = &self.relay {
            relay.listen().await;
        }
    }

    fn register(&self, topics: Vec<Topic>, exact: bool) -> Watch {
        let id = self.watchers.next_id.fetch_add(1, Ordering::Relaxed);
        let flags = Arc::new(Flags {
            exact,
            ..Flags::default()
        });
        self.watchers.interests.write().extend(
            topics
                .iter()
                .enumerate()
                .map(|(index, topic)| ((*topic, id), (flags.clone(), index))),
        );
        Watch {
            watchers: self.watchers.clone(),
            id,
            topics: topics.into(),
            flags,
        }
    }

    /// Wakes every watcher, to see that [`Watch::is_closed`].
    pub(crate) fn close(&self) {
        self.watchers.closed.store(true, Ordering::SeqCst);
        let interests = self.watchers.interests.read();
        interests.values().for_each(|(flags, _)| flags.waker.wake());
    }

    /// Waits until the other instances have been told all that was published.
    pub(crate) async fn flushed(&self) {
        if let Some(relay) = &self.relay {
            relay.flushed().await;
        }
    }
}

/// An interest in some topics, until it is dropped.
pub(crate) struct Watch {
    watchers: Arc<Watchers>,
    id: u64,
    topics: Box<[Topic]>,
    flags: Arc<Flags>,
}

impl Watch {
    /// The indexes of the topics that have changed since the last poll.
    pub(crate) fn poll_changed(&self, cx: &Context<'_>) -> Poll<BTreeSet<usize>> {
        self.flags.waker.register(cx.waker());
        let raised = std::mem::take(&mut *self.flags.raised.lock());
        if raised.is_empty() {
            Poll::Pending
        } else {
            Poll::Ready(raised)
        }
    }

    pub(crate) async fn changed(&self) -> BTreeSet<usize> {
        poll_fn(|cx| self.poll_changed(cx)).await
    }

    /// Whether a topic has or may have changed since the last poll, or ever if there was none.
    pub(crate) fn has_changed(&self) -> bool {
        !self.flags.raised.lock().is_empty()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.watchers.closed.load(Ordering::SeqCst)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut interests = self.watchers.interests.write();
        for topic in &self.topics {
            interests.remove(&(*topic, self.id));
        }
    }
}
