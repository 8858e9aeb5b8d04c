//! Closes the longest idle connections, so that they cannot take every file descriptor.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::Id;
use tokio::time::Instant;

use super::activity::ConnectionActivity;

/// Above the default limits on calls and subscriptions together.
const MOST_BY_DEFAULT: usize = 100_000;
/// The least time between two searches that find nothing.
const SEARCH_PAUSE: Duration = Duration::from_millis(20);

/// The open connections that have not been evicted.
pub(super) struct OpenConnections {
    cap: Option<usize>,
    open: HashMap<Id, Arc<ConnectionActivity>>,
    /// From the last search, with the longest idle last. One search serves many new connections, and a
    /// request touches nothing that connections share.
    idle: Vec<(Instant, Id)>,
    search_after: Instant,
}

impl OpenConnections {
    pub(super) fn new(cap: Option<usize>) -> Self {
        Self {
            cap,
            open: HashMap::new(),
            idle: Vec::new(),
            search_after: Instant::now(),
        }
    }

    pub(super) fn insert(&mut self, task: Id, activity: Arc<ConnectionActivity>) {
        self.open.insert(task, activity);
    }

    pub(super) fn remove(&mut self, task: Id) {
        self.open.remove(&task);
    }

    /// Gets back under the cap, as far as connections are idle. It says whether it evicted any.
    pub(super) fn enforce_cap(&mut self) -> bool {
        let cap = self.cap.unwrap_or_else(default_cap);
        self.evict(self.open.len().saturating_sub(cap))
    }

    /// Closes up to `count` of the longest idle connections, and says whether there were any.
    pub(super) fn evict(&mut self, count: usize) -> bool {
        let longest_idle = std::iter::from_fn(|| self.take_longest_idle());
        let evicted = longest_idle.take(count).map(|activity| activity.evict());
        evicted.count() > 0
    }

    fn take_longest_idle(&mut self) -> Option<Arc<ConnectionActivity>> {
        loop {
            if self.idle.is_empty() {
                self.search();
            }
            let (since, task) = self.idle.pop()?;
            let activity = self.open.get(&task);
            if activity.is_some_and(|activity| activity.idle_since() == Some(since)) {
                return self.open.remove(&task);
            }
        }
    }

    fn search(&mut self) {
        let now = Instant::now();
        if now < self.search_after {
            return;
        }
        let open = self.open.iter();
        let idle = open.filter_map(|(task, activity)| Some((activity.idle_since()?, *task)));
        self.idle.extend(idle.filter(|(since, _)| *since <= now));
        self.idle
            .sort_unstable_by_key(|(since, _)| std::cmp::Reverse(*since));
        if self.idle.is_empty() {
            self.search_after = now + SEARCH_PAUSE;
        }
    }
}

/// Leaves the app some descriptors for its files and its own connections. The limit is read each
/// time, since it can change while the process runs.
#[cfg(unix)]
fn default_cap() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let limit = limit.and_then(|limit| usize::try_from(limit).ok());
    limit.map_or(MOST_BY_DEFAULT, |limit| {
        (limit - (limit / 4).min(1024)).min(MOST_BY_DEFAULT)
    })
}

#[cfg(not(unix))]
fn default_cap() -> usize {
    MOST_BY_DEFAULT
}
