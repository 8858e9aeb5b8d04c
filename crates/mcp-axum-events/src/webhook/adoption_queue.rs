//! The order in which an instance takes up subscriptions.
//!
//! Each costs a read and a write, so thousands take a while. Those that have had an event lately
//! go first, and so no delivery waits for the idle ones.

use std::collections::{HashMap, HashSet, VecDeque};

use mcp_axum::store::StoreError;

use super::record::WebhookKey;
use crate::audience::StreamPair;
use crate::log::EventLog;

#[derive(Default)]
pub(super) struct AdoptionQueue {
    waiting: HashSet<WebhookKey>,
    /// It can also hold keys that no longer wait.
    order: VecDeque<WebhookKey>,
    by_stream: HashMap<String, Vec<WebhookKey>>,
    /// How far the log has been searched for the events of `by_stream`.
    searched_to: Option<u64>,
}

impl AdoptionQueue {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn push(&mut self, key: WebhookKey) {
        if self.waiting.insert(key.clone()) {
            self.order.push_back(key);
        }
    }

    /// Adds subscriptions whose instance is gone, and may not have sent what follows `position`.
    pub(super) fn push_orphans(
        &mut self,
        orphans: Vec<(WebhookKey, Option<StreamPair>)>,
        position: Option<u64>,
    ) {
        self.searched_to = position;
        for (key, streams) in orphans {
            for stream in streams.into_iter().flat_map(|it| [it.own, it.by_name]) {
                self.by_stream.entry(stream).or_default().push(key.clone());
            }
            self.push(key);
        }
    }

    pub(super) async fn take(
        &mut self,
        most: usize,
        log: &EventLog,
    ) -> Result<Vec<WebhookKey>, StoreError> {
        if let Some(after) = self.searched_to.filter(|_| self.len() > most) {
            for entry in log.read_all(after).await?.entries {
                self.searched_to = Some(entry.position);
                for key in self.by_stream.remove(&entry.stream).into_iter().flatten() {
                    self.order.push_front(key);
                }
            }
        }
        let next = std::iter::from_fn(|| self.order.pop_front());
        let batch = next
            .filter(|key| self.waiting.remove(key))
            .take(most)
            .collect();
        if self.is_empty() {
            *self = Self::default();
        }
        Ok(batch)
    }
}
