use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::extract::Request;
use axum::response::Response;
use futures_util::future::Either;
use http::Method;
use mcp_axum_protocol::header;
use tower::util::Oneshot;
use tower::{Service, ServiceExt};

use super::HttpService;
use crate::layers::{Header, Sent};
use crate::wire::SERVED;

/// Whether the headers alone show that a request is of the core revision.
pub(super) fn is_core(method: &Method, sent: &Sent<'_>) -> bool {
    let is_served = |value: &[u8]| value == SERVED.as_str().as_bytes();
    let is_named = sent
        .first(Header::Version)
        .is_some_and(|line| is_served(line.as_bytes()))
        || header::values(sent.all(Header::Version)).any(is_served);
    // Only its body and its session can tell which revision such a request has.
    let in_session = method == Method::POST && sent.first(Header::Session).is_some();
    is_named && !in_session
}

/// Keeps requests of the core revision away from an adapter.
#[derive(Clone)]
pub(super) struct Fork<S> {
    core: S,
    /// Layers clone their inner service for each request, and cloning a box would allocate.
    older: Arc<HttpService>,
}

impl<S> Fork<S> {
    pub(super) fn new(core: S, older: HttpService) -> Self {
        let older = Arc::new(older);
        Self { core, older }
    }
}

impl<S: Service<Request, Response = Response, Error = Infallible>> Service<Request> for Fork<S> {
    type Response = Response;
    type Error = Infallible;
    type Future = Either<S::Future, std::pin::Pin<Box<Oneshot<HttpService, Request>>>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.core.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        if is_core(request.method(), &Sent::of(request.headers())) {
            Either::Left(self.core.call(request))
        } else {
            Either::Right(Box::pin(HttpService::clone(&self.older).oneshot(request)))
        }
    }
}
