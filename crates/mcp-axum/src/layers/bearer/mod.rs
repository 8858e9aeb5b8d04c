mod header;
mod proofs;
mod service;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::response::Response;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderMap, Request, StatusCode};

pub(crate) use self::header::hide_token;
use self::header::{bearer_token, dpop_token};
use self::proofs::Proofs;
pub use self::service::{Bearer, BearerFuture};
use crate::auth::{AnyVerifier, Login, Principal, ProtectedResource, Verifier, read_only_refusal};
use crate::config::Limits;
use crate::error::{Challenge, Error};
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
    resource: Option<ProtectedResource>,
    proofs: Option<Arc<Proofs>>,
    requires_proof: bool,
    /// The path at which the MCP endpoint is routed.
    mount: Option<String>,
    /// Whether this is the layer in the endpoint's own stack, wherever that is routed.
    is_endpoints: bool,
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
        settings.is_endpoints = false;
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

    pub(crate) fn mounted_at(mut self, path: &str) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        settings.mount = Some(path.to_owned());
        settings.is_endpoints = true;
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

impl Settings {
    /// What `authenticate` would find, if it would let the request in with no waiting.
    fn known_caller(&self, headers: &HeaderMap) -> Option<Option<Principal>> {
        let who = match (&self.login, &self.verifier, bearer_token(headers).ok()?) {
            (Some(_), ..) => return None,
            (None, Some(verifier), Some(token)) if !self.requires_proof => {
                Some(verifier.cached(token)?)
            }
            (None, ..) if self.has_token(headers) => return None,
            (None, ..) => None,
        };
        self.check_presence(who.as_ref()).ok()?;
        let last = self.last_check.as_ref().zip(who.as_ref());
        last.is_none_or(|(check, who)| check.passes_at_once(who))
            .then_some(who)
    }

    async fn authenticate(&self, head: &mut Parts) -> Result<Option<Principal>, Error> {
        let principal = match &self.login {
            Some(login) => Box::pin(self.token_or_login(login, head)).await?,
            None => self.token(head).await?,
        };
        self.check_presence(principal.as_ref())?;
        if let (Some(check), Some(who)) = (&self.last_check, &principal) {
            check.check(who).await?;
        }
        Ok(principal)
    }

    /// Refuses a request with no caller, or with one whose time is up.
    fn check_presence(&self, who: Option<&Principal>) -> Result<(), Error> {
        match who.map(Principal::expires_at) {
            Some(Some(expiry)) if expiry <= SystemTime::now() => {
                Err(Error::invalid_token("the token has expired"))
            }
            Some(_) => Ok(()),
            None if self.optional && self.scopes.is_empty() => Ok(()),
            None if self.login.is_some() && self.verifier.is_none() => Err(Error::not_signed_in()),
            None => Err(Error::unauthenticated(&self.scopes)),
        }
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        headers.contains_key(AUTHORIZATION)
            && (!matches!(bearer_token(headers), Ok(None)) || self.uses_dpop(headers))
    }

    fn uses_dpop(&self, headers: &HeaderMap) -> bool {
        self.proofs.is_some() && !matches!(dpop_token(headers), Ok(None))
    }

    async fn token(&self, head: &Parts) -> Result<Option<Principal>, Error> {
        match (bearer_token(&head.headers)?, &self.verifier, &self.proofs) {
            (Some(_), ..) if self.requires_proof => Err(Error::invalid_token(
                "this server takes a token only with a DPoP proof",
            )),
            (Some(token), Some(verifier), _) => Ok(Some(verifier.verify_boxed(token).await?)),
            (None, Some(verifier), Some(proofs))
                if let Some(token) = dpop_token(&head.headers)? =>
            {
                let who = verifier.verify_bound_boxed(token).await?;
                // Boxed, so that other requests do not carry its state.
                Box::pin(proofs.check(&who, token, head, self.mount.as_deref())).await?;
                Ok(Some(who))
            }
            _ => Ok(None),
        }
    }

    async fn token_or_login(
        &self,
        login: &Login,
        head: &mut Parts,
    ) -> Result<Option<Principal>, Error> {
        if self.verifier.is_none() {
            return login(head).await;
        }
        match (self.token(head).await, login(head).await) {
            (Ok(Some(token)), Ok(Some(own)))
                if (token.subject(), token.tenant(), token.is_machine())
                    != (own.subject(), own.tenant(), own.is_machine()) =>
            {
                Err(Error::bad_authorization(
                    "the token and the app's own credentials name different callers; send one",
                ))
            }
            (Ok(Some(token)), _) => Ok(Some(token)),
            // The app's own key may be sent as a bearer token, which the verifier does not know.
            (Err(error), Ok(Some(own))) if error.status() == StatusCode::UNAUTHORIZED => {
                Ok(Some(own))
            }
            (Err(error), _) => Err(error),
            (Ok(None), own) => own,
        }
    }

    /// In front of the endpoint itself, each tool checks its own access.
    fn is_route_write<B>(&self, request: &Request<B>) -> bool {
        let endpoint =
            (self.mount.as_deref()).or(self.resource.as_ref().map(ProtectedResource::path));
        !self.is_endpoints && !request.method().is_safe() && endpoint != Some(request.uri().path())
    }

    fn authorize<B>(&self, who: Option<&Principal>, request: &Request<B>) -> Result<(), Error> {
        if let Some(offers_scopes) = &self.offers_scopes
            && self.scopes.is_empty()
            && self.is_route_write(request)
            && who.is_some()
            && offers_scopes()
            && self.has_token(request.headers())
        {
            return Err(Error::route_names_no_scope());
        }
        if self.is_route_write(request) && who.is_some_and(Principal::is_read_only) {
            return Err(read_only_refusal(&self.scopes));
        }
        match who.is_none_or(|who| self.scopes.iter().all(|scope| who.has_scope(scope))) {
            true => Ok(()),
            false => Err(Error::insufficient_scope(&self.scopes)),
        }
    }

    fn complete_challenge(
        &self,
        response: &mut Response,
        who: Option<&Principal>,
        uses_dpop: bool,
    ) {
        let unauthorized = response.status() == StatusCode::UNAUTHORIZED;
        let challenge = match response.headers().get(WWW_AUTHENTICATE) {
            Some(existing) => Challenge::extend(existing),
            None => unauthorized.then(Challenge::new),
        };
        let Some(mut challenge) = challenge else {
            return;
        };
        if let Some(who) = who.filter(|_| response.status() == StatusCode::FORBIDDEN) {
            challenge = challenge.keeping(who.granted_scopes());
        }
        if let Some(proofs) = self
            .proofs
            .as_ref()
            .filter(|_| uses_dpop || self.requires_proof)
        {
            challenge = challenge.for_dpop(proofs.dpop.algorithms());
        }
        if let Some(resource) = &self.resource {
            challenge = challenge.param(
                "resource_metadata",
                &resource.location(self.mount.as_deref()).1,
            );
            if unauthorized {
                challenge = challenge.param("scope", &resource.first_scopes());
            }
        }
        if let Some(existing) = response.headers_mut().get_mut(WWW_AUTHENTICATE) {
            *existing = challenge.finish();
        } else {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, challenge.finish());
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
