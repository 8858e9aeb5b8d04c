//! The notifications of one call that its client has not read yet.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::config::CallLimits;
use crate::error::Error;
use crate::wire::{Frame, Notification};

/// Past this many bytes, progress coalesces and log messages wait.
const BACKLOG: usize = 64 * 1024;

/// What a stream has to send next.
#[derive(Default)]
pub(crate) struct Unsent {
    pub(crate) notifications: Vec<Notification>,
    /// The stream ends after it.
    pub(crate) response: Option<Result<Frame, Error>>,
}

impl From<Vec<Notification>> for Unsent {
    fn from(notifications: Vec<Notification>) -> Self {
        Self {
            notifications,
            response: None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Outbox(Mutex<State>);

#[derive(Default)]
struct State {
    /// Set while a stream can carry notifications. Otherwise they are dropped.
    open: bool,
    too_silent: bool,
    queued: Vec<Notification>,
    queued_bytes: usize,
    progress: Option<f64>,
    events: usize,
    bytes: usize,
    response: Option<Box<Result<Frame, Error>>>,
    reader: Option<Waker>,
    writers: Vec<Waker>,
}

impl State {
    fn push(&mut self, notification: Notification, limits: &CallLimits) -> Result<(), Error> {
        if self.events >= limits.stream_events {
            return Err(Error::cut_off(
                "stream_events",
                format_args!("{} events", limits.stream_events),
            ));
        }
        if self.bytes + notification.size() > limits.stream_size {
            return Err(Error::cut_off(
                "stream_size",
                format_args!("{} bytes", limits.stream_size),
            ));
        }
        self.events += 1;
        self.bytes += notification.size();
        self.queued_bytes += notification.size();
        self.queued.push(notification);
        self.reader.take().into_iter().for_each(Waker::wake);
        Ok(())
    }
}

impl Outbox {
    pub(crate) fn open(&self) {
        self.0.lock().open = true;
    }

    /// Drops whatever is sent from now on.
    pub(crate) fn close(&self) {
        let mut state = self.0.lock();
        state.open = false;
        state.writers.drain(..).for_each(Waker::wake);
    }

    pub(crate) fn finish(&self, response: Result<Frame, Error>) {
        self.close();
        let mut state = self.0.lock();
        state.response = Some(Box::new(response));
        state.reader.take().into_iter().for_each(Waker::wake);
    }

    /// Queues a report, unless it is no further than the last, which the specification forbids.
    pub(crate) fn progress(&self, report: Notification, limits: &CallLimits) -> Result<(), Error> {
        let mut state = self.0.lock();
        if !state.open || report.progress() <= state.progress {
            return Ok(());
        }
        state.progress = report.progress();
        if state.queued_bytes > BACKLOG
            && let Some(replaced) = state.queued.pop_if(|last| last.progress().is_some())
        {
            state.events -= 1;
            state.bytes -= replaced.size();
            state.queued_bytes -= replaced.size();
        }
        state.push(report, limits)
    }

    /// Queues a notification that must not be lost, once the reader has made room.
    pub(crate) async fn send(
        &self,
        notification: Notification,
        limits: &CallLimits,
    ) -> Result<(), Error> {
        let mut unsent = Some(notification);
        poll_fn(|cx| {
            let mut state = self.0.lock();
            if state.open && state.queued_bytes > BACKLOG {
                if !state.writers.iter().any(|it| it.will_wake(cx.waker())) {
                    state.writers.push(cx.waker().clone());
                }
                return Poll::Pending;
            }
            let notification = unsent.take().filter(|_| state.open);
            Poll::Ready(notification.map_or(Ok(()), |it| state.push(it, limits)))
        })
        .await
    }

    /// Those of all notifications so far.
    pub(crate) fn bytes(&self) -> usize {
        self.0.lock().bytes
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().queued.is_empty()
    }

    /// Asks for a stream although there is nothing to send yet.
    pub(crate) fn start_stream(&self) {
        let mut state = self.0.lock();
        state.too_silent = true;
        state.reader.take().into_iter().for_each(Waker::wake);
    }

    pub(crate) fn poll_needs_stream(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = self.0.lock();
        if state.too_silent || !state.queued.is_empty() {
            return Poll::Ready(());
        }
        state.reader = Some(cx.waker().clone());
        Poll::Pending
    }

    pub(crate) fn poll_unsent(&self, cx: &Context<'_>) -> Poll<Unsent> {
        let mut state = self.0.lock();
        if state.queued.is_empty() && state.response.is_none() {
            state.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        state.queued_bytes = 0;
        state.writers.drain(..).for_each(Waker::wake);
        Poll::Ready(Unsent {
            notifications: std::mem::take(&mut state.queued),
            response: state.response.take().map(|response| *response),
        })
    }
}
