//! The seam through which another crate serves older revisions.
#![allow(missing_docs, reason = "only `internal` exports these")]

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use futures_util::future::BoxFuture;
use mcp_axum_protocol::{Revision, outweighs};
use tokio_util::sync::CancellationToken;
use tower::util::BoxCloneSyncService;

use crate::auth::Principal;
use crate::config::Work;
use crate::dispatch::{McpService, Server, check_subscription};
use crate::error::{BuildError, Error};
use crate::routing::Selection;
use crate::runtime::{Lease, Permit, Runtime, SignalWatch};
use crate::store::{Store, StoreError};

pub type HttpService = BoxCloneSyncService<Request, Response, Infallible>;

/// Serves other revisions by translating them.
pub trait Adapter: Send + Sync + 'static {
    /// The revisions that it serves at `path`, newest first, if the endpoint is there.
    fn revisions_at(&self, path: &str) -> Vec<Revision>;

    /// `path` is the endpoint's.
    fn attach(&self, endpoint: Endpoint, path: &str) -> Result<Attached, BuildError>;
}

/// An adapter's services. All are put behind the origin, bearer and body limit layers.
#[derive(Default)]
#[allow(missing_debug_implementations)]
pub struct Attached {
    /// Takes the requests to the endpoint's own path whose header does not name the core revision.
    pub at_endpoint: Option<HttpService>,
    pub routes: Vec<(String, HttpService)>,
    pub sessions: Option<Arc<dyn Sessions>>,
}

/// What an adapter keeps for its callers.
pub trait Sessions: Send + Sync {
    fn end_all_of<'a>(&'a self, who: &'a Principal) -> BoxFuture<'a, Result<(), Error>>;
}

/// The endpoint, as an adapter sees it.
#[derive(Debug, Clone)]
pub struct Endpoint(pub(super) Arc<Server>);

impl Endpoint {
    fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    /// The version pin, cancellation and the router.
    pub fn inner(&self) -> HttpService {
        HttpService::new(McpService(self.0.clone()).pinned())
    }

    pub fn keep_alive(&self) -> Duration {
        self.runtime().settings.keep_alive
    }

    pub fn input_time(&self) -> Duration {
        self.runtime().settings.limits.input_time
    }

    pub fn json_depth(&self) -> usize {
        self.runtime().settings.limits.json_depth
    }

    /// Refuses a body that would take too much memory once parsed.
    pub fn check_weight(&self, body: &[u8]) -> Result<(), Error> {
        let limit = self.runtime().settings.limits.most_json_memory();
        if outweighs(body, limit) {
            return Err(Error::too_heavy(limit));
        }
        Ok(())
    }

    pub fn check_subscription(&self, uris: &BTreeSet<String>) -> Result<(), Error> {
        check_subscription(uris.iter(), &self.runtime().settings.limits)
    }

    /// Whether anonymous callers share the endpoint with principals.
    pub fn authenticates(&self) -> bool {
        self.runtime().settings.policy.authenticates
    }

    /// The pairs of a URL's query by which it narrows the tools.
    pub fn narrowing<'a>(&self, uri: &'a http::Uri) -> impl Iterator<Item = &'a str> {
        let query = uri
            .query()
            .filter(|_| self.runtime().settings.narrows_by_url);
        Selection::pairs_in(query.unwrap_or_default())
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.runtime().store
    }

    /// Fires when a shutdown starts.
    pub fn closing(&self) -> &CancellationToken {
        &self.runtime().quotas.closing
    }

    pub async fn admit_call(&self, who: Option<&Principal>) -> Result<Permit, Error> {
        self.admit(Work::Call, who).await
    }

    pub async fn admit_subscription(&self, who: Option<&Principal>) -> Result<Permit, Error> {
        self.admit(Work::Subscription, who).await
    }

    async fn admit(&self, work: Work, who: Option<&Principal>) -> Result<Permit, Error> {
        let mut permit = self.runtime().quotas.admit(work, who)?;
        permit.confirm().await.map(|()| permit)
    }

    /// Tells every instance that this one is alive, until it is dropped.
    pub async fn lease(&self) -> Result<Arc<Lease>, StoreError> {
        self.runtime().presence.lease(self.store()).await
    }

    /// Whether the lease is this instance's own.
    pub fn holds(&self, lease: &str) -> bool {
        self.runtime().presence.holds(lease)
    }

    pub async fn is_alive(&self, lease: &str) -> Result<bool, StoreError> {
        self.runtime()
            .presence
            .is_alive(&**self.store(), lease)
            .await
    }

    /// Starts to hear the signals of other instances, at first use.
    pub async fn listen(&self) {
        self.runtime().hub.listen().await;
    }

    pub async fn signal(&self, signal: &[u8; 32]) -> Result<(), StoreError> {
        self.runtime().hub.signal(signal).await
    }

    pub fn watch_revocation(&self, who: &Principal) -> Option<Box<SignalWatch>> {
        self.0.runtime.watch_revocation(who)
    }

    pub fn watch(&self, signal: &[u8; 32]) -> SignalWatch {
        self.runtime().hub.watch_signal(signal)
    }
}
