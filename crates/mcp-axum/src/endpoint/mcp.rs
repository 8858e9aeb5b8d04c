use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{MethodRouter, any_service};
use futures_util::future::join;
use tokio::time::timeout;
use tower::ServiceBuilder;

use super::{IdempotencyLayer, McpBuilder};
use crate::auth::{Principal, ProtectedResource};
use crate::call::{Handles, Notifier, Unit};
use crate::dispatch::{McpService, Server};
use crate::error::BuildError;
use crate::host::{OnRevoke, UnitOfWork};
use crate::layers::{
    BearerLayer, BodyLimitLayer, CancelLayer, OriginLayer, Transport, VersionLayer,
};
use crate::operations::Operations;
use crate::routing::{Catalogue, Toolsets};
use crate::runtime::Runtime;
use crate::task::Tasks;

/// How long a shutdown waits for the errors of cancelled work to be sent and stored.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// An MCP endpoint. Its clones are the same endpoint.
///
/// As a request extension, it lets a REST route use the [`Notifier`], [`Handles`], [`Catalogue`],
/// [`Toolsets`] and [`Tasks`] extractors.
#[derive(Clone)]
pub struct Mcp {
    server: Arc<Server>,
    stack: Arc<Stack>,
}

pub(super) struct Stack {
    pub(super) path: String,
    pub(super) origin: OriginLayer,
    pub(super) bearer: Option<BearerLayer>,
    pub(super) metadata_at_root: bool,
    /// The server card, and its path.
    pub(super) card: Option<(String, MethodRouter)>,
    pub(super) body_limit: BodyLimitLayer,
    pub(super) version: VersionLayer,
    /// What plugins serve at paths of their own.
    pub(super) transports: Vec<(String, Arc<dyn Transport>)>,
    pub(super) on_revoke: Vec<OnRevoke>,
}

impl Mcp {
    /// Starts an endpoint that gives clients this name and version.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> McpBuilder {
        McpBuilder::new(name.into(), version.into())
    }

    pub(super) fn new(server: Arc<Server>, stack: Stack) -> Result<Self, BuildError> {
        let mut paths = vec![stack.path.as_str()];
        paths.extend(stack.card.iter().map(|(path, _)| path.as_str()));
        for (path, _) in &stack.transports {
            if paths.contains(&path.as_str()) {
                return Err(BuildError::setting(
                    "legacy",
                    format!("two routes have the path `{path}`; give one another path"),
                ));
            }
            paths.push(path);
        }
        Ok(Self {
            server,
            stack: Arc::new(stack),
        })
    }

    pub(crate) fn server(&self) -> &Arc<Server> {
        &self.server
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.server.runtime
    }

    /// A unit of work that belongs to no request.
    fn unit(&self, who: Option<&Principal>) -> Arc<Unit> {
        Unit::new(self.server.runtime.clone(), who, None)
    }

    pub(crate) fn body_limit(&self) -> &BodyLimitLayer {
        &self.stack.body_limit
    }

    pub(super) fn on_revoke(&self) -> &[OnRevoke] {
        &self.stack.on_revoke
    }

    pub(crate) fn path(&self) -> &str {
        &self.stack.path
    }

    /// The endpoint behind all its layers, and its OAuth metadata, to `merge` or `nest` into the
    /// app. It has no fallback, and touches no other route.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let Stack {
            path, transports, ..
        } = &*self.stack;
        let mut router = match self.resource() {
            Some(resource) if self.is_nested(resource) => {
                self.metadata_at(&resource.location(Some(path)).0, resource)
            }
            Some(resource) => self.standard_metadata(resource),
            None => Router::new(),
        };
        if let Some((path, card)) = &self.stack.card {
            router = router.route(path, any_service(card.clone()));
        }
        let older = transports.iter().map(|(path, transport)| {
            (
                path,
                VersionLayer::of_transport(self.runtime(), transport.clone()),
            )
        });
        for (path, version) in older.chain([(path, self.stack.version.clone())]) {
            let stacked = self.stacked(version);
            // A redirect would make some clients drop the body or the token.
            if path != "/" {
                router = router.route(&format!("{path}/"), stacked.clone());
            }
            router = router.route(path, stacked);
        }
        router
    }

    fn stacked<S: Clone>(&self, version: VersionLayer) -> MethodRouter<S> {
        let allows_anonymous = self.runtime().settings.policy.allows_anonymous;
        let bearer = self.stack.bearer.clone();
        let bearer = bearer.map(|it| if allows_anonymous { it.optional() } else { it });
        let service = ServiceBuilder::new()
            // First, so that a preflight needs no token and a 401 has CORS headers.
            .layer(self.stack.origin.clone())
            // Before the body, so that no memory is spent on a stranger.
            .option_layer(bearer)
            .layer(self.stack.body_limit.clone())
            // An older revision leaves here, for the transport that has its own rules of cancelling.
            .layer(version)
            .layer(CancelLayer::new())
            .service(self.service());
        // Unlike `route_service`, this strips the body from the reply to a HEAD.
        any_service(service)
    }

    /// For an endpoint that is nested under a prefix: its OAuth metadata at the place where RFC
    /// 9728 puts it, to merge at the app's root. The challenge points to the copy under the
    /// prefix, so only clients that ignore the challenge need this.
    ///
    /// It is empty where [`router`](Self::router) already serves that place.
    pub fn metadata_router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        match self.resource() {
            Some(resource) if self.is_nested(resource) => self.standard_metadata(resource),
            _ => Router::new(),
        }
    }

    fn is_nested(&self, resource: &ProtectedResource) -> bool {
        resource.standard_route() != resource.location(Some(self.path())).0
    }

    /// The routes that belong at the app's root.
    fn standard_metadata<S: Clone + Send + Sync + 'static>(
        &self,
        resource: &ProtectedResource,
    ) -> Router<S> {
        let (standard, root) = (resource.standard_route(), ProtectedResource::ROOT_ROUTE);
        let router = self.metadata_at(&standard, resource);
        match self.stack.metadata_at_root && standard != root {
            true => router.merge(self.metadata_at(root, resource)),
            false => router,
        }
    }

    fn resource(&self) -> Option<&ProtectedResource> {
        self.stack.bearer.as_ref()?.resource()
    }

    fn metadata_at<S: Clone + Send + Sync + 'static>(
        &self,
        route: &str,
        resource: &ProtectedResource,
    ) -> Router<S> {
        let document = ServiceBuilder::new()
            .layer(self.stack.origin.clone())
            .service(resource.document::<()>());
        Router::new()
            .without_v07_checks()
            .route(route, any_service(document))
    }

    /// The endpoint with none of its HTTP layers, for stacking them by hand.
    ///
    /// The builder's hosts, origins, path and body limits apply only to [`router`](Self::router), which
    /// is also what serves `/mcp/` and the OAuth metadata.
    pub fn service(&self) -> McpService {
        McpService(self.server.clone())
    }

    /// The endpoint's version layer for 2026-07-28, for stacking by hand. It charges callers for
    /// the requests that it refuses.
    pub fn version_layer(&self) -> VersionLayer {
        self.stack.version.clone().without_older()
    }

    /// As [`version_layer`](Self::version_layer), and it serves the older revisions too. Their
    /// requests leave the stack here, so policy belongs before it or in an operation layer.
    pub fn version_layer_with_older_revisions(&self) -> VersionLayer {
        self.stack.version.clone()
    }

    /// The endpoint's authentication, for REST routes. On an endpoint with no
    /// [`auth`](McpBuilder::auth) or [`login`](McpBuilder::login), it refuses every request.
    ///
    /// Where the endpoint offers scopes, a token may write to a route only if the layer has a
    /// [`scope`](BearerLayer::scope) or says [`any_signed_in_caller`](BearerLayer::any_signed_in_caller).
    pub fn bearer_layer(&self) -> BearerLayer {
        let Some(layer) = self.stack.bearer.clone() else {
            return BearerLayer::refusing_all();
        };
        let offers_scopes = |server: &Server| {
            let has_scopes = server.catalogue.entries().has_scopes();
            server.runtime.settings.scopes.are_offered(has_scopes)
        };
        // Weak, since the catalogue can hold a route that has this layer.
        let (at_first, server) = (offers_scopes(&self.server), Arc::downgrade(&self.server));
        layer.writes_need_a_scope_if(move || {
            at_first || server.upgrade().is_some_and(|it| offers_scopes(&it))
        })
    }

    /// Gives a REST route the guarantees of an idempotent tool, by an `Idempotency-Key` header.
    pub fn idempotency_layer(&self) -> IdempotencyLayer {
        IdempotencyLayer::new(self.clone())
    }

    /// Adds and removes entries while the endpoint runs.
    pub fn catalogue(&self) -> Catalogue {
        self.server.catalogue.clone()
    }

    /// Checks toolsets and says when one has changed, from outside a request.
    pub fn toolsets(&self) -> Toolsets {
        Toolsets {
            catalogue: self.catalogue(),
            unit: self.unit(None),
        }
    }

    /// Tells subscribers of changes, from outside a request. Choose whom it reaches with
    /// [`Notifier::for_tenant`] or [`Notifier::for_all_tenants`].
    pub fn notifier(&self) -> Notifier {
        Notifier::new(self.unit(None), None, false)
    }

    /// For a [plugin](crate::host): a unit of work that belongs to no request.
    pub fn unit_of_work(&self) -> UnitOfWork {
        UnitOfWork(self.unit(None))
    }

    /// The handles of `who`, from outside a request.
    pub fn handles(&self, who: Option<&Principal>) -> Handles {
        Handles::new(self.unit(who), who)
    }

    /// Every caller's tasks: for an operator to list and cancel, and for outside work to end.
    pub fn tasks(&self) -> Tasks {
        Tasks(self.server.runtime.clone())
    }

    /// The activity log, the switches, and all else that an operator sees and does.
    pub fn operations(&self) -> Operations {
        Operations::new(self.server.clone())
    }

    /// Shuts the endpoint down: refuses new work, ends subscriptions with their final result,
    /// lets calls and tasks finish within the [`drain_time`](crate::Limits::drain_time), and ends
    /// the rest with an error.
    ///
    /// ```no_run
    /// # async fn run(mcp: mcp_axum::Mcp, listener: tokio::net::TcpListener) -> std::io::Result<()> {
    /// axum::serve(listener, mcp.router::<()>())
    ///     .with_graceful_shutdown(async move {
    ///         tokio::signal::ctrl_c().await.ok();
    ///         mcp.shutdown().await;
    ///     })
    ///     .await
    /// # }
    /// ```
    pub async fn shutdown(&self) {
        let Runtime {
            quotas,
            hub,
            settings,
            usage,
            activity,
            shutdown_waits_for,
            ..
        } = &*self.server.runtime;
        quotas.refuse_new_work();
        hub.close();
        if timeout(settings.limits.drain_time, quotas.drained())
            .await
            .is_err()
        {
            tracing::warn!("the drain time is up; cancelling the remaining work");
        }
        quotas.abort.cancel();
        let recorded = async {
            quotas.drained().await;
            usage.flush().await;
            let log = async || {
                if let Some(activity) = activity {
                    activity.flush().await
                }
            };
            // Work that is waited for may be slow to end, and may log its end.
            log().await;
            shutdown_waits_for.closed().await;
            log().await;
        };
        if timeout(LAST_WORDS, join(recorded, hub.flushed()))
            .await
            .is_err()
        {
            tracing::warn!("some last replies or updates could not be sent");
        }
    }
}

impl fmt::Debug for Mcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mcp")
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
