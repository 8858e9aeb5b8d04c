//! Makes a request pay for being parsed, whether or not it turns out to be valid.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::HttpBody;
use axum::extract::Request;
use axum::response::Response;
use mcp_axum_protocol::header;
use pin_project_lite::pin_project;
use tower::Service;

use crate::auth::Principal;
use crate::config::Work;
use crate::layers::ResponseFuture;
use crate::runtime::{Quotas, TOKEN_BYTES};
use crate::telemetry::{Caller, Unserved, refuse};

/// It stands where the body has been read and not yet parsed.
#[derive(Clone)]
pub(super) struct Toll<S> {
    pub(super) inner: S,
    pub(super) quotas: Arc<Quotas>,
}

impl<S> Service<Request> for Toll<S>
where
    S: Service<Request, Response = Response, Error = Infallible>,
{
    type Response = Response;
    type Error = Infallible;
    type Future = ResponseFuture<Billed<S::Future>, Infallible>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let who = request.extensions().get::<Principal>();
        let size = usize::try_from(request.body().size_hint().lower()).unwrap_or(usize::MAX);
        // A small body is parsed first, so that its refusal has its id.
        if size >= TOKEN_BYTES {
            // A header that lies is refused after the parsing, and pays then.
            let work =
                request
                    .headers()
                    .get(header::METHOD)
                    .map(|method| match method.as_bytes() {
                        b"subscriptions/listen" => Work::Subscription,
                        _ => Work::Call,
                    });
            if let Err(error) = self.quotas.foresee(work, who) {
                return ResponseFuture::refused(
                    Caller::of(request.extensions()).refuse(&error, None),
                );
            }
        }
        ResponseFuture::passed(Billed {
            payer: who.map(|who| (self.quotas.clone(), who.clone())),
            size,
            inner: self.inner.call(request),
        })
    }
}

pin_project! {
    pub(super) struct Billed<F> {
        #[pin]
        inner: F,
        payer: Option<(Arc<Quotas>, Principal)>,
        size: usize,
    }
}

impl<F: Future<Output = Result<Response, Infallible>>> Future for Billed<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Ok(response) = ready!(this.inner.poll(cx));
        Poll::Ready(Ok(match this.payer {
            Some((quotas, who)) => bill(quotas, who, *this.size, response),
            None => response,
        }))
    }
}

/// Charges for a request that was turned away, or says that its caller is past the rate.
pub(super) fn bill(quotas: &Quotas, who: &Principal, size: usize, response: Response) -> Response {
    if response.status().is_client_error()
        && response.extensions().get::<Unserved>().is_some()
        && let Err(error) = quotas.pay_for_nothing(Some(who), size)
    {
        return refuse(&error, None);
    }
    response
}
