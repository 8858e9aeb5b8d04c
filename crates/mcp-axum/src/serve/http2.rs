//! Resets an HTTP/2 stream whose client has stopped taking it.
//!
//! Flow control stalls one stream while its socket stays writable. The only sign is that hyper
//! took a frame from the body and has not come back for the next.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::FutureExt;
use http_body::Frame;
use tokio::time::{Instant, sleep};

use super::activity::InFlight;
use crate::telemetry;
use crate::util::clock;
use crate::util::race::unless;

/// hyper takes a frame of any size at once, so a large one would hide the client's progress.
const PIECE: usize = 16 * 1024;

tokio::task_local! {
    static STREAM: StreamState;
}

#[derive(Default)]
struct StreamState {
    /// When hyper took the frame that it still holds.
    taken: Cell<Option<Instant>>,
    /// A CONNECT that was accepted, until hyper spawns the task of its tunnel.
    tunnel: Cell<Option<InFlight>>,
}

/// Counts a request until its tunnel closes, so that a quiet WebSocket's connection is not idle.
pub(super) fn count_tunnel(request: InFlight) {
    STREAM.with(|stream| stream.tunnel.set(Some(request)));
}

/// Spawns each stream's task, with its stall timeout.
#[derive(Clone)]
pub(super) struct StreamExecutor(pub(super) Duration);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for StreamExecutor {
    fn execute(&self, stream: F) {
        // hyper spawns a tunnel's task from that of its request.
        if let Ok(Some(request)) = STREAM.try_with(|state| state.tunnel.take()) {
            tokio::spawn(stream.map(|()| drop(request)));
            return;
        }
        let state = StreamState::default();
        tokio::spawn(STREAM.scope(state, unless(stream, stalled(self.0))));
    }
}

async fn stalled(timeout: Duration) {
    let mut timer = pin!(sleep(clock::bounded(timeout)));
    poll_fn(|cx| {
        // Only the stream sets this, and it is polled just before.
        let Some(taken) = STREAM.with(|stream| stream.taken.get()) else {
            return Poll::Pending;
        };
        timer.as_mut().reset(clock::deadline(taken, timeout));
        timer.as_mut().poll(cx)
    })
    .await;
    telemetry::timed_out("stall_timeout");
}

pub(super) fn poll_piece(
    body: &mut Body,
    rest: &mut Bytes,
    cx: &mut Context<'_>,
) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
    let piece = poll_split(body, rest, cx);
    STREAM.with(|stream| stream.taken.set(piece.is_ready().then(Instant::now)));
    piece
}

fn poll_split(
    body: &mut Body,
    rest: &mut Bytes,
    cx: &mut Context<'_>,
) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
    if rest.is_empty() {
        match ready!(Pin::new(body).poll_frame(cx)) {
            Some(Ok(frame)) if frame.data_ref().is_some_and(|data| data.len() > PIECE) => {
                *rest = frame.into_data().unwrap_or_default();
            }
            other => return Poll::Ready(other),
        }
    }
    let piece = if rest.len() > PIECE {
        rest.split_to(PIECE)
    } else {
        // The last piece can wait in hyper after this task has ended. As a copy, it does not
        // keep the whole reply and its permit alive.
        Bytes::copy_from_slice(&std::mem::take(rest))
    };
    Poll::Ready(Some(Ok(Frame::data(piece))))
}
