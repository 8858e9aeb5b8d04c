//! Asks the resolver, with one load at a time for each owner.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::cache::{Cache, LoadedToolset};
use super::compile::{CompiledToolset, compile};
use super::{Owner, Resolver};
use crate::auth::Principal;
use crate::error::Error;
use crate::routing::Catalogue;
use crate::runtime::Watch;
use crate::util::clock;
use crate::util::repeats::warn_repeated;

/// How long a failure is the answer, so that retries do not pile onto a database that is down.
const FAILURE_AGE: Duration = Duration::from_millis(500);
/// The memory of a version with no entries, besides its owner's names.
const EMPTY_BYTES: usize = 4096;

pub(crate) struct Loader {
    pub(super) resolver: Resolver,
    cache: Cache,
    running: Mutex<HashMap<Owner, Load>>,
}

#[derive(Clone)]
struct Load {
    changes: Arc<Watch>,
    /// It gives `None` if the async runtime is ending.
    ending: Shared<BoxFuture<'static, Option<Arc<LoadedToolset>>>>,
}

pub(crate) enum Lookup {
    NoOwner,
    Cached(Arc<LoadedToolset>),
    Missing(Owner),
}

fn unavailable() -> Error {
    Error::not_now(
        "toolset_unavailable",
        "the caller's own tools cannot be loaded",
    )
}

impl Loader {
    pub(crate) fn new(resolver: Resolver) -> Arc<Self> {
        Arc::new(Self {
            resolver,
            cache: Cache::default(),
            running: Mutex::default(),
        })
    }

    pub(crate) fn owner_of(&self, who: &Principal) -> Option<Owner> {
        Some(Owner::new(who.issuer(), &(self.resolver.identify)(who)?))
    }

    pub(crate) fn look_up(&self, who: &Principal) -> Lookup {
        let Some(id) = (self.resolver.identify)(who) else {
            return Lookup::NoOwner;
        };
        match self.cache.fresh(who.issuer(), &id) {
            Some(version) => Lookup::Cached(version),
            None => Lookup::Missing(Owner::new(who.issuer(), &id)),
        }
    }

    /// Gives a version with every change that this instance has heard of by now. It waits for two
    /// loads at most, however often the toolset changes.
    pub(crate) async fn load(
        self: &Arc<Self>,
        catalogue: &Catalogue,
        owner: &Owner,
    ) -> Result<Arc<LoadedToolset>, Error> {
        let mut load = self.join(catalogue, owner);
        if load.changes.has_changed() {
            load.ending.await;
            load = self.join(catalogue, owner);
        }
        load.ending.await.ok_or_else(unavailable)
    }

    /// A load is a task of its own, so that a caller who leaves fails none of those who wait.
    fn join(self: &Arc<Self>, catalogue: &Catalogue, owner: &Owner) -> Load {
        let mut running = self.running.lock();
        if let Some(load) = running.get(owner) {
            return load.clone();
        }
        if let Some(version) = self.cache.fresh(owner.issuer(), owner.id()) {
            return Load {
                changes: version.changes.clone(),
                ending: std::future::ready(Some(version)).boxed().shared(),
            };
        }
        let changes = Arc::new(catalogue.runtime().hub.watch_for_cache(owner.topic()));
        let run = (self.clone()).run(catalogue.clone(), owner.clone(), changes.clone());
        let ending = tokio::spawn(run).map(Result::ok).boxed().shared();
        let load = Load { changes, ending };
        running.insert(owner.clone(), load.clone());
        load
    }

    async fn run(
        self: Arc<Self>,
        catalogue: Catalogue,
        owner: Owner,
        changes: Arc<Watch>,
    ) -> Arc<LoadedToolset> {
        let (limits, started) = (&catalogue.runtime().settings.limits, Instant::now());
        let compiled = self.ask(&catalogue, &owner).await;
        let (outcome, expires, bytes) = match &compiled {
            Ok(compiled) => (
                "ok",
                clock::deadline(started, limits.toolset_age),
                compiled.bytes,
            ),
            Err(_) => ("error", Instant::now() + FAILURE_AGE, 0),
        };
        metrics::counter!("mcp.server.toolsets.loads", "outcome" => outcome).increment(1);
        let version = Arc::new(LoadedToolset {
            bytes: bytes + EMPTY_BYTES + owner.issuer().len() + owner.id().len(),
            entries: compiled.map(|compiled| compiled.entries),
            owner,
            changes,
            expires,
            used: true.into(),
        });
        let _evicted = self.cache.insert(version.clone(), limits);
        self.running.lock().remove(&version.owner);
        version
    }

    async fn ask(&self, catalogue: &Catalogue, owner: &Owner) -> Result<CompiledToolset, Error> {
        let (runtime, issuer, id) = (catalogue.runtime(), owner.issuer(), owner.id());
        let failed = |cause: &dyn std::fmt::Debug| {
            warn_repeated("a toolset could not be loaded", &(issuer, id, cause));
            unavailable()
        };
        let asking = AssertUnwindSafe(async {
            runtime.hub.listen().await;
            (self.resolver.resolve)(owner.clone()).await
        });
        let router = timeout(runtime.settings.limits.resolver_time, asking.catch_unwind())
            .await
            .map_err(|_| failed(&"the resolver passed the resolver_time limit"))?
            .map_err(|_| failed(&"the resolver panicked"))?
            .map_err(|error| failed(&error))?;
        // Thousands of schemas would keep other callers waiting.
        let catalogue = catalogue.clone();
        let compiled = tokio::task::spawn_blocking(move || compile(&catalogue, router))
            .await
            .map_err(|error| failed(&error))?
            .map_err(|limit| Error::cut_off("toolset_size", format_args!("{limit} bytes")))?;
        if let Some(first) = compiled.mistakes.first() {
            let mistakes = compiled.mistakes.len();
            let first = first.to_string();
            tracing::warn!(
                issuer,
                owner = id,
                mistakes,
                first,
                "a toolset is served without its bad definitions"
            );
        }
        Ok(compiled)
    }
}
