use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::Request;
use http_body::{Frame, SizeHint};
use pin_project_lite::pin_project;
use tokio_util::sync::{CancellationToken, DropGuard};
use tower::{Layer, Service};

/// Fires the request's [`Cancellation`] when the client leaves, before or after the headers.
///
/// The token fires first, and then the inner future or body is dropped. A reply that was sent
/// whole never fires it.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct CancelLayer;

impl CancelLayer {
    /// The layer.
    pub fn new() -> Self {
        Self
    }
}

impl<S> Layer<S> for CancelLayer {
    type Service = Cancel<S>;

    fn layer(&self, inner: S) -> Cancel<S> {
        Cancel { inner }
    }
}

/// Tells work that the handler spawned that its result is no longer wanted. The handler itself
/// is simply dropped.
///
/// It fires when the client disconnects, the call passes a limit, its task is cancelled, or a
/// shutdown's drain time ends.
#[derive(Debug, Clone)]
pub struct Cancellation(pub(crate) CancellationToken);

impl Cancellation {
    /// A token to move into spawned work. Cancelling it does not cancel the request.
    pub fn token(&self) -> CancellationToken {
        self.0.child_token()
    }

    /// Whether it has fired.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Waits until it fires.
    pub async fn cancelled(&self) {
        self.0.cancelled().await;
    }
}

/// The service of [`CancelLayer`].
#[derive(Debug, Clone)]
pub struct Cancel<S> {
    inner: S,
}

impl<S, B> Service<Request<B>> for Cancel<S>
where
    S: Service<Request<B>, Response: IntoResponse>,
{
    type Response = Response;
    type Error = S::Error;
    type Future = CancelFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let token = CancellationToken::new();
        request.extensions_mut().insert(Cancellation(token.clone()));
        CancelFuture {
            guard: Some(token.drop_guard()),
            inner: self.inner.call(request),
        }
    }
}

pin_project! {
    /// The response future of [`Cancel`].
    #[derive(Debug)]
    pub struct CancelFuture<F> {
        // Fields drop in order, so the token fires before the handler is dropped.
        guard: Option<DropGuard>,
        #[pin]
        inner: F,
    }
}

impl<F, R, E> Future for CancelFuture<F>
where
    F: Future<Output = Result<R, E>>,
    R: IntoResponse,
{
    type Output = Result<Response, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let response = ready!(this.inner.poll(cx))?.into_response();
        let guard = this.guard.take();
        // A body of known length is already made, so there is no work left to cancel.
        if response.body().size_hint().exact().is_some() {
            guard.map(DropGuard::disarm);
            return Poll::Ready(Ok(response));
        }
        Poll::Ready(Ok(
            response.map(|inner| Body::new(GuardedBody { guard, inner }))
        ))
    }
}

struct GuardedBody {
    guard: Option<DropGuard>,
    inner: Body,
}

impl HttpBody for GuardedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(cx));
        // hyper may drop a finished body without polling it again.
        let finished = match &frame {
            None => true,
            Some(Ok(frame)) => frame.is_trailers() || self.inner.is_end_stream(),
            Some(Err(_)) => false,
        };
        if finished {
            self.guard.take().map(DropGuard::disarm);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
