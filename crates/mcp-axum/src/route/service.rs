//! The app's service, behind the check that a request reaches the route that it is meant for.

use std::any::Any;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::extract::{MatchedPath, Request};
use axum::response::{IntoResponse, Response};
use axum::routing::Route;
use axum::routing::future::RouteFuture;
use axum::{BoxError, Router};
use futures_util::TryFutureExt;
use futures_util::future::Either;
use tower::layer::layer_fn;
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

use super::reply::RouteCall;
use crate::error::Error;

#[derive(Clone)]
pub(super) enum AppService {
    Router(Router),
    Other(BoxCloneSyncService<Request, Response, BoxError>),
}

impl AppService {
    pub(super) fn new<S>(service: S) -> Self
    where
        S: Service<Request, Response: IntoResponse, Error: Into<BoxError>, Future: Send + 'static>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        match (&service as &dyn Any).downcast_ref::<Router>() {
            Some(router) => Self::Router(router.clone().layer(layer_fn(RouteGuard)).with_state(())),
            None => Self::Other(BoxCloneSyncService::new(
                service
                    .map_response(IntoResponse::into_response)
                    .map_err(<S::Error as Into<BoxError>>::into),
            )),
        }
    }

    pub(super) fn send(&self, request: Request) -> impl Future<Output = Result<Response, Error>> {
        match self {
            // A router is always ready.
            Self::Router(router) => {
                Either::Left(router.clone().call(request).map_err(|never| match never {}))
            }
            Self::Other(service) => {
                Either::Right(service.clone().oneshot(request).map_err(Error::from_layer))
            }
        }
    }
}

/// Outside all of the app's own layers, where a request has been routed and nothing has run.
#[derive(Clone)]
struct RouteGuard(Route);

impl Service<Request> for RouteGuard {
    type Response = Response;
    type Error = Infallible;
    type Future = Either<Ready<Result<Response, Infallible>>, RouteFuture<Infallible>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Service::<Request>::poll_ready(&mut self.0, cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let extensions = request.extensions();
        let routed = extensions
            .get::<Arc<RouteCall>>()
            .zip(extensions.get::<MatchedPath>());
        match routed
            .map(|(route_call, matched)| route_call.target.plan.path.check(matched.as_str()))
        {
            Some(Err(error)) => Either::Left(ready(Ok(error.into_response()))),
            _ => Either::Right(self.0.call(request)),
        }
    }
}
