//! Tasks on a subscription.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, stream};
use tokio::time::{Instant, sleep_until};

use super::methods::{self, Tools};
use crate::auth::{Principal, require_all};
use crate::call::Call;
use crate::error::Error;
use crate::runtime::{Runtime, Topic, Watch};
use crate::task::record::{self, Snapshot};
use crate::task::run::require_tasks;
use crate::util::race::unless;

/// A dead instance publishes nothing, so unfinished tasks are also read this often.
const RECHECK: Duration = Duration::from_secs(5);

/// Those of `ids` that the caller could get.
pub(crate) async fn visible(
    call: &Call,
    ids: Vec<String>,
    tools: &impl Tools,
) -> Result<Vec<String>, Error> {
    if !ids.is_empty() {
        require_tasks(&call.envelope)?;
    }
    let mut granted = Vec::new();
    for id in ids {
        let Some(task) = methods::find(call, &id).await? else {
            continue;
        };
        match methods::authorize(call, &task, tools).await {
            Ok(()) => granted.push(id),
            // A toolset that cannot be loaded is no refusal.
            Err(error) if error.status().is_server_error() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(granted)
}

struct Follower {
    runtime: Arc<Runtime>,
    who: Option<Principal>,
    ids: Vec<String>,
    watch: Option<Watch>,
    /// By place in `ids`, the version last sent of each task that has not ended.
    unfinished: BTreeMap<usize, Option<i64>>,
    to_read: BTreeSet<usize>,
    next_recheck: Instant,
}

/// Each task's present state, and then each later one. States in quick succession coalesce.
pub(crate) fn follow(
    runtime: Arc<Runtime>,
    who: Option<Principal>,
    ids: Vec<String>,
) -> impl Stream<Item = Snapshot> + Send {
    let unfinished = (0..ids.len()).map(|place| (place, None)).collect();
    let follower = Follower {
        runtime,
        who,
        to_read: (0..ids.len()).collect(),
        ids,
        watch: None,
        unfinished,
        next_recheck: Instant::now() + RECHECK,
    };
    stream::unfold(follower, |mut follower| async move {
        Some((follower.next().await?, follower))
    })
}

impl Follower {
    async fn next(&mut self) -> Option<Snapshot> {
        if self.watch.is_none() {
            self.watch = Some(
                self.runtime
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
        let (runtime, task) = (self.runtime.clone(), id.clone());
        let loading = tokio::spawn(async move {
            let _turn = runtime.pace.turn().await;
            record::load(&runtime, &task).await
        });
        let found = loading.await.ok()?.ok()?;
        self.unfinished.remove(&place);
        let found = found?;
        // Its handler may have required a scope since the subscription began.
        require_all(self.who.as_ref(), &found.task.scopes).ok()?;
        if !found.task.has_ended() {
            self.unfinished.insert(place, Some(found.version));
        }
        (sent != Some(found.version)).then(|| Snapshot::of(id, found.task))
    }
}
