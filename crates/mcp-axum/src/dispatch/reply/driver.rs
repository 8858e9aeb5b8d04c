//! Drives one operation to its reply.
//!
//! A quick call runs inline, with no spawn and no timer. One that sends a notification or stays
//! silent moves to a task of its own, because hyper stops polling a body whose reader has stalled,
//! and a deadline inside that body would never fire.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::supervision::supervise_until_silence;
use super::{EventStream, Format, Source, Ticket, conclude, whole};
use crate::call::{Call, Chunk, Stop};
use crate::config::{Kind, ReplyMode, Spec};
use crate::error::{Delivery, Error};
use crate::operation::Operation;
use crate::util::clock;
use crate::wire::frame::{self, Message};

type Work = BoxFuture<'static, Result<Message, Error>>;

/// The future of a call's reply. It is empty once that has been given.
pub(crate) struct Driver(Option<Inline>);

struct Inline {
    source: CallSource,
    work: Work,
    ticket: Arc<Ticket>,
    format: Format,
}

impl Driver {
    pub(crate) fn new(
        mut operation: Operation,
        ticket: Ticket,
        format: Format,
        spares_headers: bool,
    ) -> Self {
        if spares_headers {
            operation
                .call
                .spare_headers
                .keep(&mut operation.parts.headers);
        }
        let (call, ticket) = (operation.call.clone(), Arc::new(ticket));
        let can_stream = format.0 != ReplyMode::Json;
        if can_stream {
            call.outbox.open();
        }
        let mut work = to_message(operation, ticket.clone(), can_stream);
        if call.finishes_regardless() {
            work = Box::pin(async {
                let joined = tokio::spawn(work).await;
                joined.unwrap_or_else(|_| Err(Error::panicked()))
            });
        }
        Self(Some(Inline {
            source: CallSource(call),
            work,
            ticket,
            format,
        }))
    }
}

impl Future for Driver {
    type Output = Result<Response, Infallible>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let inline = self.0.as_mut().expect("not polled after its end");
        let message = match inline.work.as_mut().poll(cx) {
            Poll::Ready(message) => Some(message),
            Poll::Pending => {
                ready!(inline.source.0.outbox.poll_needs_stream(cx));
                None
            }
        };
        let inline = self.0.take().expect("it was there above");
        Poll::Ready(Ok(inline.respond(message)))
    }
}

impl Inline {
    /// With no `message`, the work is still running.
    fn respond(self, message: Option<Result<Message, Error>>) -> Response {
        let call = &self.source.0;
        let headers = call.spare_headers.take();
        match message {
            // An error with a status of its own goes out with it for as long as it can.
            Some(message)
                if call.outbox.is_empty()
                    || message
                        .as_ref()
                        .is_err_and(|error| error.delivery() == Delivery::Status) =>
            {
                return whole(&call.envelope, message, self.format, self.ticket, headers);
            }
            Some(message) => finish_stream(call, message),
            None => {
                let (call, work) = (call.clone(), self.work);
                tokio::spawn(async move { finish_stream(&call, work.await) });
            }
        }
        let call = call.clone();
        EventStream::respond(self.source, &call, self.ticket)
    }
}

fn to_message(operation: Operation, ticket: Arc<Ticket>, can_stream: bool) -> Work {
    let (call, span) = (operation.call.clone(), ticket.observation.span().clone());
    let settings = &call.runtime.settings;
    let silence = settings.stream_after.min(settings.keep_alive);
    let stream_at = can_stream.then(|| clock::deadline(ticket.observation.started(), silence));
    let supervised = span.in_scope(|| supervise_until_silence(operation, stream_at));
    let concluded = supervised.map(move |result| {
        conclude(
            &call.runtime,
            &call.envelope,
            result,
            call.limits.result_size,
            &ticket,
        )
    });
    Box::pin(concluded.instrument(span))
}

fn finish_stream(call: &Call, message: Result<Message, Error>) {
    let text = match message {
        Ok(message) => message.into_vec(),
        Err(error) => error.to_message(call.envelope.id()).into_bytes(),
    };
    call.outbox.finish(frame::event(&text));
}

/// The reading end of a call. Dropping it is how the call learns that its client has left.
struct CallSource(Arc<Call>);

impl Source for CallSource {
    const KIND: &'static str = "call";

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Chunk> {
        self.0.outbox.poll_chunk(cx)
    }

    fn token_expired(&self) -> Error {
        let may_write = |spec: &&Arc<Spec>| match spec.kind {
            Kind::Tool => spec.listing["annotations"]["readOnlyHint"] != true,
            kind => kind == Kind::Method,
        };
        match self.0.spec.as_ref().filter(may_write) {
            Some(spec) => Error::token_expired_in_write(spec.idempotent),
            None => Error::token_expired(),
        }
    }
}

impl Drop for CallSource {
    fn drop(&mut self) {
        self.0.outbox.close();
        if let Some(run) = &self.0.task {
            run.reader_left.set(());
        }
        if !self.0.finishes_regardless() {
            self.0.stop.set(Stop::ReaderLeft);
        }
    }
}
