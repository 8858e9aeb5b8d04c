//! One request to the app's own route, behind a `TxLayer`: its user and its unit of work.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use axum::extract::Request;
use axum::response::Response;
use http::StatusCode;
use http::request::Parts;

use super::Mcp;
use crate::auth::{Login, Principal};
use crate::call::{Unit, Verdict};
use crate::config::Settings;
use crate::dispatch::{Server, Serving};
use crate::error::Error;
use crate::layers::SharedBody;
use crate::runtime::{Backends, Controls, Runtime, Sealer};
use crate::store::Store;
use crate::util::digest;
use crate::util::race::{first, unless};

/// axum's default limit on a body.
const READ_AHEAD: usize = 2 << 20;

/// What a layer's requests share.
#[derive(Clone)]
pub(super) struct Site {
    pub(super) store: Arc<dyn Store>,
    pub(super) login: Option<Login>,
    /// Runs the transactions while the store has no endpoint.
    pub(super) stand_in: Arc<OnceLock<Arc<Runtime>>>,
}

impl Site {
    fn runtime(&self, named: Option<&Mcp>) -> Arc<Runtime> {
        let last = || self.store.endpoints()?.last::<Server>(|_| true);
        if let Some(server) = named.map(Mcp::server).cloned().or_else(last) {
            return server.runtime.clone();
        }
        let stand_in = self.stand_in.get_or_init(|| {
            let backends = Backends {
                store: self.store.clone(),
                bus: None,
                quotas: None,
            };
            let sealer = Sealer::new(digest::random().into(), Vec::new());
            Runtime::new(
                Settings::default(),
                String::new(),
                backends,
                Controls::default(),
                sealer,
                None,
            )
        });
        stand_in.clone()
    }
}

pub(crate) struct AppRequest {
    site: Site,
    body: SharedBody,
    has_asked_login: AtomicBool,
    user: OnceLock<Result<Option<Principal>, Error>>,
    /// It is made at first use, when the app's middleware has run.
    unit: OnceLock<Arc<Unit>>,
}

impl AppRequest {
    pub(super) fn attach(site: Site, request: &mut Request) -> Ending {
        let attached = Arc::new(Self {
            site,
            body: SharedBody::of(request.body_mut()),
            has_asked_login: AtomicBool::new(false),
            user: OnceLock::new(),
            unit: OnceLock::new(),
        });
        request.extensions_mut().insert(attached.clone());
        Ending(attached)
    }

    /// `None` in an MCP call, also where the endpoint is behind the layer.
    pub(crate) fn of(parts: &Parts) -> Option<&Arc<Self>> {
        let request = parts.extensions.get()?;
        parts
            .extensions
            .get::<Serving>()
            .is_none()
            .then_some(request)
    }

    pub(super) fn has_begun(&self) -> bool {
        self.unit.get().is_some_and(|unit| unit.is_transactional())
    }

    pub(crate) fn unit(&self, parts: &Parts) -> &Arc<Unit> {
        let runtime = || self.site.runtime(parts.extensions.get());
        self.unit
            .get_or_init(|| Unit::of_app(runtime(), parts.extensions.get()))
    }

    /// Whether the unit runs with no endpoint, and so has only its transaction.
    pub(crate) fn is_stand_in(&self, unit: &Unit) -> bool {
        let stand_in = self.site.stand_in.get();
        stand_in.is_some_and(|stand_in| Arc::ptr_eq(stand_in, unit.runtime()))
    }

    /// Comes before the unit's transaction. It waits for the body, so that a slow upload holds none.
    pub(crate) async fn prepare_to_begin(&self, unit: &Unit) -> Result<(), Error> {
        let is_its = |server: &Arc<Server>| Arc::ptr_eq(&server.runtime, unit.runtime());
        let endpoints = self
            .site
            .store
            .endpoints()
            .filter(|_| !self.is_stand_in(unit));
        if endpoints.is_some_and(|endpoints| endpoints.last(is_its).is_none()) {
            let problem = "the route's endpoint has another store than its `TxLayer`; give both a clone of one";
            return Err(Error::internal(problem));
        }
        self.body.read_ahead(READ_AHEAD).await;
        Ok(())
    }

    /// The user of the layer's `login`, for a request that has no principal.
    pub(super) async fn user(parts: &mut Parts) -> Result<Option<Principal>, Error> {
        let request = Self::of(parts).filter(|_| parts.extensions.get::<Principal>().is_none());
        let Some(request) = request.cloned() else {
            return Ok(None);
        };
        if let Some(login) = &request.site.login
            && !request.has_asked_login.swap(true, Ordering::Relaxed)
        {
            let user = match login(parts).await {
                Err(refusal) if !refusal.status().is_server_error() => Ok(None),
                user => user,
            };
            request.user.get_or_init(|| user);
        }
        request.user.get().cloned().unwrap_or(Ok(None))
    }

    /// Reads the request with that user as its principal. The principal does not stay in the
    /// request, where an endpoint further in would take it for its caller.
    pub(crate) async fn as_user<T>(
        parts: &mut Parts,
        read: impl FnOnce(&mut Parts) -> T,
    ) -> Result<T, Error> {
        let Some(user) = Self::user(parts).await? else {
            return Ok(read(parts));
        };
        parts.extensions.insert(user);
        let found = read(parts);
        parts.extensions.remove::<Principal>();
        Ok(found)
    }

    /// Ends if the transaction is lost or out of time. Poll it after the handler, which opens it.
    async fn cut_off(&self) -> Error {
        let begun = |_: &mut Context<'_>| {
            self.unit
                .get()
                .filter(|_| self.has_begun())
                .map_or(Poll::Pending, Poll::Ready)
        };
        let unit = poll_fn(begun).await;
        let runtime = unit.runtime();
        let out_of_time = runtime
            .quotas
            .out_of_time("call_time", runtime.settings.limits.call_time);
        first(poll_fn(|cx| unit.poll_lost(cx)), out_of_time).await
    }
}

/// Ends a request's unit of work. If it is dropped first, the transaction rolls back.
pub(super) struct Ending(Arc<AppRequest>);

impl Ending {
    pub(super) async fn settle<E>(
        self,
        handling: impl Future<Output = Result<Response, E>>,
    ) -> Result<Result<Response, E>, Error> {
        let handled = unless(handling, self.0.cut_off()).await?;
        if let Some(unit) = self.0.unit.get() {
            let succeeded =
                (handled.as_ref()).is_ok_and(|it| it.status() < StatusCode::BAD_REQUEST);
            let verdict = if succeeded {
                Verdict::Succeeded
            } else {
                Verdict::Failed
            };
            unit.finish(verdict(Box::default())).await?;
        }
        Ok(handled)
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.unit.get().inspect(|unit| unit.abandon());
    }
}
