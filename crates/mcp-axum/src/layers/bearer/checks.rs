//! Finds a request's caller, decides whether to let it in, and completes a refusal's challenge.

use std::time::SystemTime;

use axum::extract::OriginalUri;
use axum::response::Response;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderMap, Request, StatusCode};

use super::Settings;
use super::header::{bearer_token, dpop_token};
use crate::auth::{Login, Principal, read_only_refusal};
use crate::error::{Challenge, Error};

impl Settings {
    /// What `authenticate` would find, if it would let the request in with no waiting.
    pub(super) fn known_caller(&self, headers: &HeaderMap) -> Option<Option<Principal>> {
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

    pub(super) async fn authenticate(&self, head: &mut Parts) -> Result<Option<Principal>, Error> {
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

    pub(super) fn uses_dpop(&self, headers: &HeaderMap) -> bool {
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
        !self.is_in_endpoint && !request.method().is_safe() && !self.is_at_mount(request)
    }

    /// Only an endpoint's layer has a mount. Behind any other, nothing is known to check a tool.
    fn is_at_mount<B>(&self, request: &Request<B>) -> bool {
        let path = request.uri().path();
        // `nest` takes its prefix off, so a route under it can seem to be at the mount.
        let is_nested_elsewhere = |OriginalUri(whole): &OriginalUri| {
            let resource = self.resource.as_ref();
            whole.path() != path
                && resource.is_some_and(|it| it.path() != whole.path().trim_end_matches('/'))
        };
        self.mount.as_deref() == Some(path)
            && !request.extensions().get().is_some_and(is_nested_elsewhere)
    }

    pub(super) fn authorize<B>(
        &self,
        who: Option<&Principal>,
        request: &Request<B>,
    ) -> Result<(), Error> {
        if let Some(offers_scopes) = &self.offers_scopes
            && self.scopes.is_empty()
            && self.is_route_write(request)
            && who.is_some()
            && offers_scopes()
            && self.has_token(request.headers())
        {
            return Err(Error::route_names_no_scope());
        }
        // The endpoint checks for itself, and tells the model why.
        if let Some(runtime) = self.operations.as_ref().filter(|_| !self.is_in_endpoint)
            && who.is_some_and(|who| who.client().is_some())
            && !self.is_at_mount(request)
        {
            runtime.check_switches_on_route(who)?;
        }
        if who.is_some_and(Principal::is_read_only) && self.is_route_write(request) {
            return Err(read_only_refusal(&self.scopes));
        }
        match who.is_none_or(|who| self.scopes.iter().all(|scope| who.has_scope(scope))) {
            true => Ok(()),
            false => Err(Error::insufficient_scope(&self.scopes)),
        }
    }

    pub(super) fn complete_challenge(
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
        // `insert` would drop the inner service's further challenges.
        if let Some(existing) = response.headers_mut().get_mut(WWW_AUTHENTICATE) {
            *existing = challenge.finish();
        } else {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, challenge.finish());
        }
    }
}
