//! The notifications of one call that its client has not read yet.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::config::CallLimits;
use crate::error::Error;

/// Past this many bytes, progress coalesces and log messages wait.
const BACKLOG: usize = 64 * 1024;

pub(crate) enum Chunk {
    /// One or more whole events.
    Events(Vec<u8>),
    /// The response, after which the stream ends.
    Last(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct Outbox(Mutex<State>);

#[derive(Default)]
struct State {
    /// Set while a stream can carry notifications. Otherwise they are dropped.
    open: bool,
    too_silent: bool,
    queued: Vec<u8>,
    /// Where the last queued event starts, if it is a progress report.
    replaceable: Option<usize>,
    progress: Option<f64>,
    events: usize,
    bytes: usize,
    last_event: Option<Vec<u8>>,
    reader: Option<Waker>,
    writers: Vec<Waker>,
}

impl State {
    fn push(&mut self, event: &[u8], limits: &CallLimits) -> Result<(), Error> {
        if self.events >= limits.stream_events {
            return Err(Error::cut_off(
                "stream_events",
                format_args!("{} events", limits.stream_events),
            ));
        }
        if self.bytes + event.len() > limits.stream_size {
            return Err(Error::cut_off(
                "stream_size",
                format_args!("{} bytes", limits.stream_size),
            ));
        }
        self.events += 1;
        self.bytes += event.len();
        self.queued.extend_from_slice(event);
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

    pub(crate) fn finish(&self, last_event: Vec<u8>) {
        self.close();
        let mut state = self.0.lock();
        state.last_event = Some(last_event);
        state.reader.take().into_iter().for_each(Waker::wake);
    }

    /// Queues a report, unless it is no further than the last, which the specification forbids.
    pub(crate) fn progress(
        &self,
        progress: f64,
        event: &[u8],
        limits: &CallLimits,
    ) -> Result<(), Error> {
        let mut state = self.0.lock();
        if !state.open || state.progress.is_some_and(|last| progress <= last) {
            return Ok(());
        }
        state.progress = Some(progress);
        if let Some(start) = state
            .replaceable
            .take()
            .filter(|_| state.queued.len() > BACKLOG)
        {
            state.events -= 1;
            state.bytes -= state.queued.len() - start;
            state.queued.truncate(start);
        }
        let start = state.queued.len();
        state.push(event, limits)?;
        state.replaceable = Some(start);
        Ok(())
    }

    /// Queues an event that must not be lost, once the reader has made room.
    pub(crate) async fn send(&self, event: &[u8], limits: &CallLimits) -> Result<(), Error> {
        poll_fn(|cx| {
            let mut state = self.0.lock();
            if !state.open {
                return Poll::Ready(Ok(()));
            }
            if state.queued.len() > BACKLOG {
                if !state
                    .writers
                    .iter()
                    .any(|writer| writer.will_wake(cx.waker()))
                {
                    state.writers.push(cx.waker().clone());
                }
                return Poll::Pending;
            }
            state.replaceable = None;
            Poll::Ready(state.push(event, limits))
        })
        .await
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().queued.is_empty()
    }

    /// Asks for a stream although there is nothing to send yet.
    pub(crate) fn break_silence(&self) {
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

    pub(crate) fn poll_chunk(&self, cx: &Context<'_>) -> Poll<Chunk> {
        let mut state = self.0.lock();
        if !state.queued.is_empty() {
            state.replaceable = None;
            state.writers.drain(..).for_each(Waker::wake);
            return Poll::Ready(Chunk::Events(std::mem::take(&mut state.queued)));
        }
        state.reader = Some(cx.waker().clone());
        state
            .last_event
            .take()
            .map_or(Poll::Pending, |event| Poll::Ready(Chunk::Last(event)))
    }
}
