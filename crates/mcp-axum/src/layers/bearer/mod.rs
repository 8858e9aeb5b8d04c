mod checks;
mod header;
mod proofs;
mod service;

use std::fmt;
use std::sync::Arc;

use axum::Router;
use futures_util::future::BoxFuture;

pub(crate) use self::header::hide_token;
use self::proofs::Proofs;
pub use self::service::{Bearer, BearerFuture};
use crate::auth::{AnyVerifier, Login, Principal, ProtectedResource, Verifier};
use crate::config::Limits;
use crate::error::Error;
use crate::runtime::Runtime;
use crate::store::{MemoryStore, Store};

/// Can still refuse a caller who has been authenticated.
pub(crate) trait LastCheck: Send + Sync {
    /// Whether it is known, with no waiting, that `check` would pass.
    fn passes_at_once(&self, who: &Principal) -> bool;

    fn check<'a>(&'a self, who: &'a Principal) -> BoxFuture<'a, Result<(), Error>>;
}

/// Verifies `Authorization: Bearer`, or `DPoP` with its proof, and puts the [`Principal`] into the
/// request's extensions.
///
/// | Request | Reply |
/// |---|---|
/// | No credentials, or another scheme | 401 with no `error` |
/// | A bad or expired token | 401 `invalid_token` |
/// | A bound token whose proof is missing, bad or used | 401 `invalid_dpop_proof` |
/// | A token without a required [`scope`](Self::scope) | 403 `insufficient_scope` |
/// | A write by a [read-only](Principal::with_read_only) caller | 403 `insufficient_scope` |
/// | Several `Authorization` headers | 400 `invalid_request` |
/// | A token that cannot be checked now | 503 |
///
/// Every Bearer challenge on the way out, the inner service's too, gains `resource_metadata`.
/// One for a step-up also gains the scopes that the token has, which its client would lose.
/// A token in the query string is never read.
#[derive(Clone)]
pub struct BearerLayer(Arc<Settings>);

#[derive(Clone, Default)]
struct Settings {
    /// Without a verifier, no token is valid.
    verifier: Option<Arc<dyn AnyVerifier>>,
    login: Option<Login>,
    last_check: Option<Arc<dyn LastCheck>>,
    /// Set for an endpoint with switches, or with a log of the requests that are turned away.
    operations: Option<Arc<Runtime>>,
    resource: Option<ProtectedResource>,
    proofs: Option<Arc<Proofs>>,
    requires_proof: bool,
    /// The path at which the MCP endpoint is routed.
    mount: Option<String>,
    /// Whether this is the layer in the endpoint's own stack, wherever that is routed.
    is_in_endpoint: bool,
    optional: bool,
    scopes: Vec<String>,
    /// Says whether the endpoint offers scopes, which `Catalogue::add` can change.
    offers_scopes: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl BearerLayer {
    /// A layer that lets through only the tokens that `verifier` accepts.
    pub fn new(verifier: impl Verifier) -> Self {
        let resource = verifier.protected_resource();
        let dpop = resource.as_ref().and_then(|resource| resource.dpop);
        let layer = Self(Arc::new(Settings {
            verifier: Some(Arc::new(verifier)),
            resource,
            requires_proof: dpop.is_some_and(|dpop| dpop.is_required()),
            ..Settings::default()
        }));
        layer.store(MemoryStore::new())
    }

    /// Sets where DPoP proofs are remembered, so that each works once across instances. The default
    /// is this layer's memory, and the endpoint's own layer uses the endpoint's store.
    #[must_use]
    pub fn store(self, store: impl Store) -> Self {
        self.remembering_proofs(Arc::new(store), &Limits::default())
    }

    pub(crate) fn remembering_proofs(mut self, store: Arc<dyn Store>, limits: &Limits) -> Self {
        let proofs = self
            .resource()
            .and_then(|it| Proofs::new(it, store, limits));
        Arc::make_mut(&mut self.0).proofs = proofs.map(Arc::new);
        self
    }

    pub(crate) fn refusing_all() -> Self {
        Self(Arc::default())
    }

    /// Lets a request with no token through, with no principal. A bad token is still refused.
    #[must_use]
    pub fn optional(mut self) -> Self {
        Arc::make_mut(&mut self.0).optional = true;
        self
    }

    /// Requires a scope, on top of any others, as [`Tool::scope`](crate::Tool::scope) does for a
    /// tool. A token is then needed even if the layer is [`optional`](Self::optional).
    #[must_use]
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).scopes.push(scope.into());
        self
    }

    /// Lets any token write to the route, whatever its scopes, though the endpoint offers some.
    #[must_use]
    pub fn any_signed_in_caller(mut self) -> Self {
        Arc::make_mut(&mut self.0).offers_scopes = None;
        self
    }

    /// While `offers_scopes` holds, a token may write only through a layer that names a scope.
    pub(crate) fn writes_need_a_scope_if(
        mut self,
        offers_scopes: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        settings.offers_scopes = Some(Arc::new(offers_scopes));
        settings.is_in_endpoint = false;
        self
    }

    /// Also accepts the app's own login.
    pub(crate) fn with_login(mut self, login: Login) -> Self {
        Arc::make_mut(&mut self.0).login = Some(login);
        self
    }

    pub(crate) fn with_last_check(mut self, check: Arc<dyn LastCheck>) -> Self {
        Arc::make_mut(&mut self.0).last_check = Some(check);
        self
    }

    pub(crate) fn with_operations_of(mut self, runtime: &Arc<Runtime>) -> Self {
        let has_operations = runtime.activity.is_some() || runtime.switches.is_some();
        Arc::make_mut(&mut self.0).operations = has_operations.then(|| runtime.clone());
        self
    }

    pub(crate) fn mounted_at(mut self, path: &str) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        settings.mount = Some(path.to_owned());
        settings.is_in_endpoint = true;
        self
    }

    pub(crate) fn verifier(&self) -> Option<Arc<dyn AnyVerifier>> {
        self.0.verifier.clone()
    }

    pub(crate) fn resource(&self) -> Option<&ProtectedResource> {
        self.0.resource.as_ref()
    }

    /// The verifier's RFC 9728 document at its well-known path. Merge it at the app's root.
    pub fn metadata_router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let router = Router::new().without_v07_checks();
        match self.resource() {
            Some(resource) => router.route(&resource.standard_route(), resource.document()),
            None => router,
        }
    }
}

impl fmt::Debug for BearerLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BearerLayer")
            .field("resource", &self.0.resource)
            .field("optional", &self.0.optional)
            .field("scopes", &self.0.scopes)
            .finish_non_exhaustive()
    }
}
