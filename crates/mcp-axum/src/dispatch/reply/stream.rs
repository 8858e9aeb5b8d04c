//! The body of a streamed reply: its events, keep-alive comments, and its end at token expiry.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};

use axum::body::{Body, HttpBody};
use axum::response::Response;
use bytes::Bytes;
use http_body::Frame;
use tokio::time::{Instant, Sleep, sleep_until};

use super::{Ticket, hold};
use crate::call::{Call, Chunk};
use crate::error::Error;
use crate::runtime::SignalWatch;
use crate::telemetry::{Ending, StreamObservation};
use crate::util::clock;
use crate::util::response::stream_response;
use crate::wire::frame;

const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";

pub(crate) trait Source: Send + Unpin + 'static {
    /// The metric label for streams of this kind.
    const KIND: &'static str;
    /// Whether it has messages of its own for a quiet time. A comment then means that one is late.
    const HAS_HEARTBEAT: bool = false;

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Chunk>;

    /// The error that ends the stream when its token expires.
    fn token_expired(&self) -> Error {
        Error::token_expired()
    }

    /// The events that go ahead of the error for a revocation.
    fn on_revocation(&self) -> Vec<u8> {
        Vec::new()
    }
}

pub(crate) struct EventStream<S> {
    source: S,
    /// The request's id, as JSON text.
    id: Box<str>,
    keep_alive: Duration,
    token_expiry: Option<Instant>,
    revoked: Option<Box<SignalWatch>>,
    timer: Pin<Box<Sleep>>,
    observation: StreamObservation,
    ticket: Arc<Ticket>,
}

impl<S: Source> EventStream<S> {
    pub(crate) fn respond(source: S, call: &Call, ticket: Arc<Ticket>) -> Response {
        let now = Instant::now();
        let expiry = call.principal.as_ref().and_then(|who| who.expires_at());
        stream_response(Body::new(Self {
            source,
            id: call.envelope.id().unwrap_or("null").into(),
            keep_alive: (call.runtime.settings.keep_alive).saturating_mul(if S::HAS_HEARTBEAT {
                2
            } else {
                1
            }),
            token_expiry: expiry.map(|time| {
                clock::deadline(
                    now,
                    time.duration_since(SystemTime::now()).unwrap_or_default(),
                )
            }),
            revoked: call
                .principal
                .as_ref()
                .and_then(|who| call.runtime.watch_revocation(who)),
            timer: Box::pin(sleep_until(now)),
            observation: StreamObservation::open(S::KIND, now),
            ticket,
        }))
    }

    /// The error, and the events that go ahead of it.
    fn loss_of_access(&self, cx: &Context<'_>) -> Option<(Error, Vec<u8>)> {
        if self
            .revoked
            .as_ref()
            .is_some_and(|watch| watch.poll_signalled(cx).is_ready())
        {
            return Some((Error::revoked(), self.source.on_revocation()));
        }
        let has_expired = self
            .token_expiry
            .is_some_and(|expiry| expiry <= Instant::now());
        has_expired.then(|| (self.source.token_expired(), Vec::new()))
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<(Bytes, bool)> {
        loop {
            if let Some((error, mut events)) = self.loss_of_access(cx) {
                self.ticket.observation.end(Ending::failed(&error));
                events.extend(frame::event(error.to_message(Some(&self.id)).as_bytes()));
                return Poll::Ready((events.into(), true));
            }
            match self.source.poll_chunk(cx) {
                Poll::Ready(Chunk::Events(events)) => return Poll::Ready((events.into(), false)),
                Poll::Ready(Chunk::Last(event)) => {
                    return Poll::Ready((hold(event, &self.ticket), true));
                }
                // Some proxies hold the headers back until the first byte of the body.
                Poll::Pending if !self.observation.has_written() => {}
                Poll::Pending => ready!(self.timer.as_mut().poll(cx)),
            }
            if self
                .token_expiry
                .is_none_or(|expiry| expiry > Instant::now())
            {
                return Poll::Ready((Bytes::from_static(KEEP_ALIVE), false));
            }
        }
    }
}

impl<S: Source> HttpBody for EventStream<S> {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        let this = &mut *self;
        let (bytes, last) = ready!(this.poll_write(cx));
        let now = Instant::now();
        let next = clock::deadline(now, this.keep_alive);
        this.timer
            .as_mut()
            .reset(this.token_expiry.map_or(next, |expiry| expiry.min(next)));
        this.observation.wrote(
            this.ticket.observation.span(),
            now,
            bytes.len(),
            bytes == KEEP_ALIVE,
            last,
        );
        Poll::Ready(Some(Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.observation.is_finished()
    }
}
