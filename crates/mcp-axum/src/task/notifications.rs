//! Tasks on a subscription.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use http::request::Parts;
use tokio::time::{Instant, sleep_until};

use super::access::TaskRequest;
use super::record::{self, Snapshot, Updated};
use super::run::require_tasks;
use crate::call::Call;
use crate::config::TaskUse;
use crate::error::Error;
use crate::routing::Catalogue;
use crate::runtime::{Topic, Watch};
use crate::util::race::unless;

/// A dead instance publishes nothing, so unfinished tasks are also read this often.
const RECHECK: Duration = Duration::from_secs(5);

/// The request that opened a subscription. Each state of a task is checked against it.
struct TaskSubscriber {
    catalogue: Catalogue,
    call: Arc<Call>,
    parts: Parts,
}

impl TaskSubscriber {
    fn request(&self) -> TaskRequest<'_> {
        TaskRequest {
            catalogue: &self.catalogue,
            call: &self.call,
            parts: &self.parts,
        }
    }

    /// `None` if the task is gone. Unless its version is `sent`, it is as the subscriber may see it.
    async fn read(&self, id: &str, sent: Option<i64>) -> Result<Option<Updated>, Error> {
        let runtime = &self.call.runtime;
        let found = runtime.background.run(record::load(runtime, id)).await?;
        match found {
            Some(found) if sent != Some(found.version) => {
                let task = self.request().authorize(id, found.task, TaskUse::Read);
                let task = task.await?;
                Ok(Some(Updated { task, ..found }))
            }
            found => Ok(found),
        }
    }
}

/// An outage or a rate limit is no refusal.
fn is_transient(error: &Error) -> bool {
    error.status().is_server_error() || error.retry_after().is_some()
}

struct TaskFollower {
    subscriber: Arc<TaskSubscriber>,
    ids: Vec<String>,
    watch: Option<Watch>,
    /// By place in `ids`, the version last sent of each task that has not ended.
    unfinished: BTreeMap<usize, Option<i64>>,
    to_read: BTreeSet<usize>,
    next_recheck: Instant,
}

/// Keeps those of `ids` that the caller could get. The stream has each one's present state, and
/// then each later one. States in quick succession coalesce.
pub(crate) async fn follow(
    catalogue: &Catalogue,
    call: &Arc<Call>,
    parts: &Parts,
    ids: &mut Vec<String>,
) -> Result<BoxStream<'static, Snapshot>, Error> {
    require_tasks(&call.envelope)?;
    let subscriber = Arc::new(TaskSubscriber {
        catalogue: catalogue.clone(),
        call: call.clone(),
        parts: parts.clone(),
    });
    for id in std::mem::take(ids) {
        match subscriber.request().load(&id, TaskUse::Read).await {
            Ok(Some(_)) => ids.push(id),
            Err(error) if is_transient(&error) => return Err(error),
            Ok(None) | Err(_) => {}
        }
    }
    let follower = TaskFollower {
        subscriber,
        ids: ids.clone(),
        watch: None,
        unfinished: (0..ids.len()).map(|place| (place, None)).collect(),
        to_read: (0..ids.len()).collect(),
        next_recheck: Instant::now() + RECHECK,
    };
    let states = stream::unfold(follower, |mut follower| async move {
        Some((follower.next().await?, follower))
    });
    Ok(states.fuse().boxed())
}

impl TaskFollower {
    async fn next(&mut self) -> Option<Snapshot> {
        if self.watch.is_none() {
            self.watch = Some(
                self.subscriber
                    .call
                    .runtime
                    .hub
                    .watch(self.ids.iter().map(|id| Topic::task(id)).collect())
                    .await,
            );
        }
        while !self.unfinished.is_empty() {
            while let Some(place) = self.to_read.pop_first() {
                if let Some(snapshot) = self.read(place).await {
                    return Some(snapshot);
                }
            }
            self.to_read = unless(
                sleep_until(self.next_recheck),
                self.watch.as_ref()?.changed(),
            )
            .await
            .err()
            .unwrap_or_else(|| {
                self.next_recheck = Instant::now() + RECHECK;
                self.unfinished.keys().copied().collect()
            });
        }
        None
    }

    /// A read that fails is made again at the next recheck.
    async fn read(&mut self, place: usize) -> Option<Snapshot> {
        let (id, sent) = (&self.ids[place], *self.unfinished.get(&place)?);
        // A stalled reader stops this future, which must not then hold the store's connection.
        let (subscriber, task) = (self.subscriber.clone(), id.clone());
        let reading = tokio::spawn(async move { subscriber.read(&task, sent).await });
        let found = reading.await.ok()?;
        if found.as_ref().is_err_and(is_transient) {
            return None;
        }
        self.unfinished.remove(&place);
        let found = found.ok()??;
        if !found.task.has_ended() {
            self.unfinished.insert(place, Some(found.version));
        }
        (sent != Some(found.version)).then(|| Snapshot::of(id, found.task))
    }
}
