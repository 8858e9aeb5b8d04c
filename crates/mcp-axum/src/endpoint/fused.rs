//! The builder's layers as one service, for the usual request.
//!
//! It makes the layers' own checks in their order, on one pass over the headers. A request that
//! needs CORS, a wait for its token or body, another revision, or a refusal by its headers goes to
//! the stacked layers, as it came.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::HttpBody;
use axum::extract::Request;
use axum::response::Response;
use futures_util::future::Either;
use http::request::Parts;
use pin_project_lite::pin_project;
use tower::{Service, ServiceExt};

use super::{HttpService, fork, toll};
use crate::auth::Principal;
use crate::dispatch::{Answer, Arrival, Server, dispatch, later};
use crate::layers::{Accepted, BearerLayer, OriginLayer, Sent, VersionLayer, arrived, check_media};
use crate::runtime::TOKEN_BYTES;
use crate::telemetry::Caller;

#[derive(Clone)]
pub(super) struct Fused(pub(super) Arc<Layers>);

pub(super) struct Layers {
    pub(super) origin: OriginLayer,
    pub(super) bearer: Option<BearerLayer>,
    pub(super) serves_older: bool,
    pub(super) version: VersionLayer,
    pub(super) server: Arc<Server>,
    pub(super) stacked: HttpService,
}

impl Layers {
    /// What the headers say, if they pass every check that comes before the body.
    fn pass(
        &self,
        head: &Parts,
        sent: &Sent<'_>,
        via_proxy: bool,
    ) -> Option<(Option<Principal>, Accepted)> {
        let is_cross_origin = self.origin.check(&head.uri, sent, via_proxy).ok()?;
        if is_cross_origin || (self.serves_older && !fork::is_core(&head.method, sent)) {
            return None;
        }
        let who = match &self.bearer {
            Some(bearer) => bearer.at_once(sent)?,
            None => None,
        };
        Some((who, check_media(&head.method, sent).ok()?))
    }

    /// The largest body that no limit or quota looks at before it is parsed.
    fn most_bytes(&self) -> usize {
        (self.server.runtime.settings.limits.body_size).min(TOKEN_BYTES - 1)
    }

    fn stacked(&self, request: Request) -> FusedFuture {
        Either::Right(Box::pin(self.stacked.clone().oneshot(request)))
    }
}

type FusedFuture =
    Either<Passed, futures_util::future::BoxFuture<'static, Result<Response, Infallible>>>;

impl Service<Request> for Fused {
    type Response = Response;
    type Error = Infallible;
    type Future = FusedFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> FusedFuture {
        let (layers, (mut parts, body)) = (&*self.0, request.into_parts());
        let most = layers.most_bytes();
        if body
            .size_hint()
            .exact()
            .is_none_or(|size| size > most as u64)
        {
            return layers.stacked(Request::from_parts(parts, body));
        }
        let via_proxy = layers
            .origin
            .note_client(&parts.headers, &mut parts.extensions);
        let sent = Sent::of(&parts.headers);
        let Some((verified, accepted)) = layers.pass(&parts, &sent, via_proxy) else {
            return layers.stacked(Request::from_parts(parts, body));
        };
        let body = match arrived(body, most) {
            Ok(body) => body,
            Err(body) => return layers.stacked(Request::from_parts(parts, body)),
        };
        let is_verified = verified.is_some();
        // The app's own middleware may have named the caller.
        let who = verified.or_else(|| parts.extensions.get().cloned());
        let answer = match layers.version.envelope(&sent, &parts.extensions, &body) {
            Ok(envelope) => {
                let arrival = Arrival {
                    who: who.clone(),
                    is_bare: true,
                    parts,
                    envelope,
                    accepted,
                };
                dispatch(&layers.server, arrival)
            }
            Err((id, error)) => {
                let caller = Caller::known_as(who.as_ref(), &parts.extensions);
                let refusal = caller.refuse(&error, id);
                later(std::future::ready(Ok(refusal)))
            }
        };
        Either::Left(Passed {
            answer,
            layers: self.0.clone(),
            who,
            is_verified,
            size: body.len(),
        })
    }
}

pin_project! {
    /// Does what the layers do on the way out.
    pub(super) struct Passed {
        #[pin]
        answer: Answer,
        layers: Arc<Layers>,
        who: Option<Principal>,
        is_verified: bool,
        size: usize,
    }
}

impl Future for Passed {
    type Output = Result<Response, Infallible>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let Ok(mut response) = ready!(this.answer.poll(cx));
        if response.status().is_client_error() {
            if let Some(who) = this.who {
                response = toll::bill(
                    &this.layers.server.runtime.quotas,
                    who,
                    *this.size,
                    response,
                );
            }
            if let Some(bearer) = &this.layers.bearer {
                let verified = this.who.as_ref().filter(|_| *this.is_verified);
                bearer.complete_challenge(&mut response, verified);
            }
        }
        Poll::Ready(Ok(response))
    }
}
