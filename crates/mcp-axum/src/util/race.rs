//! Waiting for work and for whatever may interrupt it.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use pin_project_lite::pin_project;
use tokio::task::coop::{Unconstrained, unconstrained};

/// Runs `work` unless `interruption` comes first.
///
/// The interruption is not polled while the work is ready, so quick work registers no timer. It
/// is exempt from tokio's budget, so work that uses the whole budget cannot hide a deadline.
pub(crate) fn unless<W: Future, I: Future>(work: W, interruption: I) -> Unless<W, I> {
    Unless {
        work,
        interruption: unconstrained(interruption),
    }
}

/// The output of whichever future is ready first, under the rules of [`unless`].
pub(crate) fn first<T>(
    one: impl Future<Output = T>,
    other: impl Future<Output = T>,
) -> impl Future<Output = T> {
    unless(one, other).map(|ended| ended.unwrap_or_else(|output| output))
}

pin_project! {
    pub(crate) struct Unless<W, I> {
        #[pin]
        work: W,
        #[pin]
        interruption: Unconstrained<I>,
    }
}

impl<W: Future, I: Future> Future for Unless<W, I> {
    type Output = Result<W::Output, I::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.work.poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => this.interruption.poll(cx).map(Err),
        }
    }
}

/// A slot for one value, with one waiter. The first value set wins.
pub(crate) struct Latch<T> {
    value: Mutex<Option<T>>,
    waiter: AtomicWaker,
}

impl<T> Default for Latch<T> {
    fn default() -> Self {
        Self {
            value: Mutex::new(None),
            waiter: AtomicWaker::new(),
        }
    }
}

impl<T> Latch<T> {
    pub(crate) fn set(&self, value: T) {
        self.value.lock().get_or_insert(value);
        self.waiter.wake();
    }

    pub(crate) fn take(&self) -> Option<T> {
        self.value.lock().take()
    }

    pub(crate) fn wait(&self) -> impl Future<Output = T> {
        poll_fn(|cx| {
            self.waiter.register(cx.waker());
            self.take().map_or(Poll::Pending, Poll::Ready)
        })
    }
}
