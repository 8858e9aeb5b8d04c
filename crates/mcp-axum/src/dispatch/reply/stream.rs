//! A reply that comes in parts, and that ends early if its caller's access does.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, Sleep, sleep_until};
use tokio_util::sync::DropGuard;

use super::{Reply, Response, Ticket};
use crate::call::{Call, Unsent};
use crate::dispatch::RequiredAccess;
use crate::error::Error;
use crate::runtime::SignalWatch;
use crate::telemetry::{Ending, StreamObservation};
use crate::util::clock;
use crate::wire::Notification;

/// Where a stream's messages come from: a call, or a subscription.
pub(crate) trait Source: Send + 'static {
    fn is_subscription(&self) -> bool {
        true
    }

    /// Whether it has messages of its own for a quiet time. A keep-alive then means that one is late.
    fn has_heartbeat(&self) -> bool {
        false
    }

    fn poll_unsent(&mut self, cx: &mut Context<'_>) -> Poll<Unsent>;

    /// The error that ends the stream when its token expires.
    fn token_expired(&self) -> Error {
        Error::token_expired()
    }

    /// What goes ahead of the error for a revocation.
    fn on_revocation(&self) -> Vec<Notification> {
        Vec::new()
    }
}

/// What a stream has for its client. If that is nothing, it is time for a keep-alive.
#[derive(Debug)]
#[non_exhaustive]
pub struct Chunk {
    /// In the order in which they were sent.
    pub notifications: Vec<Notification>,
    /// How the request ended, if this is the last chunk.
    pub response: Option<Result<Response, Error>>,
}

/// The notifications of a request, and then its response.
///
/// It ends with an error when its caller's token expires or is revoked. Dropping it before its end
/// cancels the request.
pub struct ReplyStream {
    /// Fields drop in order, so this fires the request's `Cancellation` before the handler goes.
    pub(crate) cancel_on_drop: Option<DropGuard>,
    source: Box<dyn Source>,
    keep_alive: Duration,
    token_expiry: Option<Instant>,
    revoked: Option<Box<SignalWatch>>,
    timer: Pin<Box<Sleep>>,
    observation: StreamObservation,
    ticket: Arc<Ticket>,
}

impl ReplyStream {
    pub(in crate::dispatch) fn open(
        source: impl Source,
        call: &Call,
        ticket: Arc<Ticket>,
    ) -> Reply {
        let (now, who) = (Instant::now(), call.principal.as_ref());
        let time_left =
            |time: SystemTime| time.duration_since(SystemTime::now()).unwrap_or_default();
        let expiry = who.and_then(|who| who.expires_at());
        let kind = if source.is_subscription() {
            "subscription"
        } else {
            "call"
        };
        let keep_alive = call.runtime.settings.keep_alive;
        Reply::Stream(Box::new(Self {
            cancel_on_drop: None,
            keep_alive: keep_alive.saturating_mul(1 + u32::from(source.has_heartbeat())),
            source: Box::new(source),
            token_expiry: expiry.map(|time| clock::deadline(now, time_left(time))),
            revoked: who.and_then(|who| call.runtime.watch_revocation(who)),
            timer: Box::pin(sleep_until(now)),
            observation: StreamObservation::open(kind, now),
            ticket,
        }))
    }

    /// The next chunk, or `None` after the last. Nothing is lost if this future is dropped.
    pub async fn next(&mut self) -> Option<Chunk> {
        poll_fn(|cx| self.poll_chunk(cx)).await
    }

    /// What a caller needs in order to read the chunks so far.
    pub fn required_access(&self) -> RequiredAccess {
        RequiredAccess::of(&self.ticket)
    }

    pub(super) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Option<Chunk>> {
        if self.has_ended() {
            return Poll::Ready(None);
        }
        let Unsent {
            notifications,
            response,
        } = ready!(self.poll_unsent(cx));
        let (now, is_last) = (Instant::now(), response.is_some());
        self.observation
            .gave(now, notifications.is_empty() && !is_last, is_last);
        if is_last {
            self.cancel_on_drop.take().map(DropGuard::disarm);
        } else {
            let next = clock::deadline(now, self.keep_alive);
            let next = self.token_expiry.map_or(next, |expiry| expiry.min(next));
            self.timer.as_mut().reset(next);
        }
        let held = |frame| Response::new(frame, self.ticket.clone());
        let response = response.map(|ended| ended.map(held));
        Poll::Ready(Some(Chunk {
            notifications,
            response,
        }))
    }

    fn poll_unsent(&mut self, cx: &mut Context<'_>) -> Poll<Unsent> {
        loop {
            if let Some((error, notifications)) = self.loss_of_access(cx) {
                self.ticket.end(Ending::failed(&error));
                return Poll::Ready(Unsent {
                    notifications,
                    response: Some(Err(error)),
                });
            }
            match self.source.poll_unsent(cx) {
                Poll::Ready(unsent) => return Poll::Ready(unsent),
                // Some proxies hold the headers back until the first byte of the body.
                Poll::Pending if !self.observation.has_begun() => {}
                Poll::Pending => ready!(self.timer.as_mut().poll(cx)),
            }
            if !self.has_expired() {
                return Poll::Ready(Unsent::default());
            }
        }
    }

    /// The error, and the notifications that go ahead of it.
    fn loss_of_access(&self, cx: &Context<'_>) -> Option<(Error, Vec<Notification>)> {
        if (self.revoked.as_ref()).is_some_and(|watch| watch.poll_signalled(cx).is_ready()) {
            return Some((Error::revoked(), self.source.on_revocation()));
        }
        (self.has_expired()).then(|| (self.source.token_expired(), Vec::new()))
    }

    fn has_expired(&self) -> bool {
        self.token_expiry.is_some_and(|time| time <= Instant::now())
    }

    pub(super) fn is_subscription(&self) -> bool {
        self.source.is_subscription()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.observation.is_finished()
    }

    pub(super) fn log_write(&self, bytes: usize, keep_alive: bool) {
        (self.observation).log_write(self.ticket.observation.span(), bytes, keep_alive);
    }
}

impl fmt::Debug for ReplyStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyStream").finish_non_exhaustive()
    }
}
