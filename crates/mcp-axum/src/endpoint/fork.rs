use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::extract::Request;
use axum::response::Response;
use futures_util::future::Either;
use http::{HeaderName, Method};
use mcp_axum_protocol::header;
use tower::util::Oneshot;
use tower::{Service, ServiceExt};

use super::HttpService;
use crate::wire::SERVED;

static PROTOCOL_VERSION: HeaderName = HeaderName::from_static(header::PROTOCOL_VERSION);
static SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

/// Keeps requests of the core revision away from an adapter, at the cost of two header lookups.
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
        let headers = request.headers();
        let is_named = header::values(headers.get_all(&PROTOCOL_VERSION))
            .any(|value| value == SERVED.as_str().as_bytes());
        // Only its body and its session can tell which revision such a request has.
        let in_session = request.method() == Method::POST && headers.contains_key(&SESSION_ID);
        if is_named && !in_session {
            Either::Left(self.core.call(request))
        } else {
            Either::Right(Box::pin(HttpService::clone(&self.older).oneshot(request)))
        }
    }
}
