//! Carries changes between this instance and the others, over the bus.
//!
//! A message is `changed SENDER TOPIC…`. Any word that is not a topic, such as `*`, means that
//! anything may have changed. A signal is `signal SENDER DIGEST`.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::runtime::Handle;
use tokio::sync::watch;

use tokio_util::sync::CancellationToken;

use super::{Topic, Watchers};
use crate::runtime::Backoff;
use crate::store::{Bus, BusStream, StoreError, Transaction};
use crate::util::digest::{self, Digest};
use crate::util::hex;
use crate::util::repeats::warn_repeated;

/// This many topics fit in the 4,096 bytes of a message.
const TOPICS_PER_MESSAGE: usize = 60;
/// Past this many unsent topics, the other instances are told to refresh everything.
const MOST_UNSENT: usize = 10_000;
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Relay {
    link: Arc<BusConnection>,
    /// Fires when the first attempt to subscribe has ended.
    listening: OnceLock<CancellationToken>,
    /// Used when an update is published from a thread that has no async runtime.
    runtime: Option<Handle>,
}

struct BusConnection {
    bus: Arc<dyn Bus>,
    watchers: Arc<Watchers>,
    sender: String,
    unsent: watch::Sender<Unsent>,
    dropped: CancellationToken,
}

#[derive(Default)]
struct Unsent {
    topics: BTreeSet<Topic>,
    overflowed: bool,
    sending: bool,
}

impl Relay {
    pub(super) fn new(bus: Arc<dyn Bus>, watchers: Arc<Watchers>) -> Self {
        let link = BusConnection {
            bus,
            watchers,
            sender: hex::encode(digest::random::<8>()),
            unsent: watch::Sender::default(),
            dropped: CancellationToken::new(),
        };
        Self {
            link: Arc::new(link),
            listening: OnceLock::new(),
            runtime: Handle::try_current().ok(),
        }
    }

    pub(super) fn send(&self, topic: Topic) {
        let runtime = Handle::try_current().ok().or_else(|| self.runtime.clone());
        let mut start = false;
        self.link.unsent.send_modify(|unsent| {
            if unsent.topics.len() >= MOST_UNSENT {
                unsent.topics.clear();
                unsent.overflowed = true;
            }
            unsent.topics.insert(topic);
            start = runtime.is_some() && !std::mem::replace(&mut unsent.sending, true);
        });
        if let Some(runtime) = runtime.filter(|_| start) {
            runtime.spawn(self.link.clone().send_all());
        }
    }

    pub(super) async fn send_in(
        &self,
        transaction: &mut dyn Transaction,
        topics: &BTreeSet<Topic>,
    ) -> Result<bool, StoreError> {
        let words: Vec<_> = match topics.len() {
            0..=MOST_UNSENT => topics.iter().map(Topic::to_string).collect(),
            _ => vec!["*".to_owned()],
        };
        for words in words.chunks(TOPICS_PER_MESSAGE) {
            let message = self.link.message(words);
            if !self.link.bus.publish_in(transaction, &message).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) async fn signal(&self, signal: &Digest) -> Result<(), StoreError> {
        let message = format!("signal {} {}", self.link.sender, hex::encode(signal));
        self.link.bus.publish(&message).await
    }

    pub(super) async fn flushed(&self) {
        // It fails only when the sender is gone, and `self` holds the sender.
        let _ = self
            .link
            .unsent
            .subscribe()
            .wait_for(|unsent| !unsent.sending)
            .await;
    }

    /// Starts to receive, at first use. A bus that is down delays this once and fails nothing,
    /// because every watcher is refreshed when it comes back.
    pub(super) async fn listen(&self) {
        // In a task, so that a caller who hangs up does not make the next one start again.
        let start = || {
            let (link, tried) = (self.link.clone(), CancellationToken::new());
            let trying = tried.clone().drop_guard();
            let receiving = async move {
                let first = link.bus.subscribe().await;
                drop(trying);
                link.receive_all(first).await;
            };
            tokio::spawn(
                self.link
                    .dropped
                    .clone()
                    .run_until_cancelled_owned(receiving),
            );
            tried
        };
        self.listening.get_or_init(start).cancelled().await;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.link.dropped.cancel();
    }
}

impl BusConnection {
    async fn send_all(self: Arc<Self>) {
        while let Some(message) = self.next_message() {
            let mut backoff = Backoff::up_to(LONGEST_PAUSE);
            while let Err(error) = self.bus.publish(&message).await {
                warn_repeated(
                    "an update could not be sent to the other instances; trying again",
                    &error,
                );
                if self
                    .dropped
                    .run_until_cancelled(backoff.wait())
                    .await
                    .is_none()
                {
                    return;
                }
            }
        }
    }

    fn next_message(&self) -> Option<String> {
        let mut words = Vec::new();
        self.unsent.send_modify(|unsent| {
            if std::mem::take(&mut unsent.overflowed) {
                unsent.topics.clear();
                words.push("*".to_owned());
            }
            words.extend(
                std::iter::from_fn(|| unsent.topics.pop_first())
                    .take(TOPICS_PER_MESSAGE)
                    .map(|topic| topic.to_string()),
            );
            unsent.sending = !words.is_empty();
        });
        (!words.is_empty()).then(|| self.message(&words))
    }

    fn message(&self, words: &[String]) -> String {
        format!("changed {} {}", self.sender, words.join(" "))
    }

    async fn receive_all(&self, mut subscribed: Result<BusStream, StoreError>) {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            match subscribed {
                Ok(mut messages) => {
                    backoff.reset();
                    while let Some(message) = messages.next().await {
                        self.receive(&message);
                    }
                }
                Err(error) => warn_repeated(
                    "updates from the other instances cannot be received; trying again",
                    &error,
                ),
            }
            backoff.wait().await;
            subscribed = self.bus.subscribe().await;
            if subscribed.is_ok() {
                self.watchers.refresh_all();
            }
        }
    }

    fn receive(&self, message: &str) {
        let mut words = message.split(' ');
        let kind = words.next();
        if words.next() == Some(&self.sender) {
            return;
        }
        for word in words {
            match kind {
                Some("changed") => match Topic::parse(word) {
                    Some(topic) => self.watchers.deliver(topic),
                    None => self.watchers.refresh_all(),
                },
                Some("signal") => {
                    if let Some(signal) = hex::decode(word) {
                        self.watchers.deliver(Topic::signal(&signal));
                    }
                }
                _ => {}
            }
        }
    }
}
