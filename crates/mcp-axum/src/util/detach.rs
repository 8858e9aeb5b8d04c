//! Work that must finish once it has begun, whoever hangs up.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tracing::{Instrument, Span};

/// Runs `work` in the task that awaits it. If that task drops it, as a connection's does when its
/// client leaves, it goes on in a task of its own.
pub fn detach_on_drop<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> BoxFuture<'static, T> {
    Box::pin(DetachOnDrop {
        work: Some(Box::pin(work)),
        span: Span::current(),
    })
}

struct DetachOnDrop<T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    span: Span,
}

impl<T: Send + 'static> Future for DetachOnDrop<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        // Taken out, so that one which has panicked is not run again.
        let mut work = self.work.take().expect("not polled after its end");
        let polled = work.as_mut().poll(cx);
        if polled.is_pending() {
            self.work = Some(work);
        }
        polled
    }
}

impl<T: Send + 'static> Drop for DetachOnDrop<T> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take()
            && let Ok(tokio) = Handle::try_current()
        {
            tokio.spawn(work.instrument(self.span.clone()));
        }
    }
}
