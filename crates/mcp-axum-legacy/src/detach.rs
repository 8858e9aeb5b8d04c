//! Lets a request outlive its connection.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::response::Response;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tracing::{Instrument, Span};

/// Serves a request in its connection's task. In these revisions a disconnect cancels nothing, so
/// if that task drops it, it goes on in one of its own.
pub(crate) fn detach_on_drop(
    serving: impl Future<Output = Response> + Send + 'static,
) -> BoxFuture<'static, Response> {
    Box::pin(DetachOnDrop {
        serving: Some(Box::pin(serving)),
        span: Span::current(),
    })
}

struct DetachOnDrop {
    serving: Option<BoxFuture<'static, Response>>,
    span: Span,
}

impl Future for DetachOnDrop {
    type Output = Response;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Response> {
        // Taken out, so that one which has panicked is not run again.
        let mut serving = self.serving.take().expect("not polled after its end");
        let polled = serving.as_mut().poll(cx);
        if polled.is_pending() {
            self.serving = Some(serving);
        }
        polled
    }
}

impl Drop for DetachOnDrop {
    fn drop(&mut self) {
        if let Some(serving) = self.serving.take()
            && let Ok(tokio) = Handle::try_current()
        {
            tokio.spawn(serving.instrument(self.span.clone()));
        }
    }
}
