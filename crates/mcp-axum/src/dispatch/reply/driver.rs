//! Drives one operation to its reply.
//!
//! A quick call runs inline, with no spawn and no timer. One that sends a notification or stays
//! silent moves to a task of its own, because hyper stops polling a body whose reader has stalled,
//! and a deadline inside that body would never fire.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::sleep;
use tracing::Instrument;

use super::{EventStream, Format, Source, Ticket, conclude, whole};
use crate::call::{Call, Chunk, Stop};
use crate::config::{Kind, ReplyMode, Spec};
use crate::error::{Delivery, Error};
use crate::operation::Operation;
use crate::task;
use crate::util::race::{first, unless};
use crate::wire::Outcome;
use crate::wire::frame::{self, Message};

pub(crate) fn drive(
    operation: Operation,
    ticket: Ticket,
    format: Format,
) -> BoxFuture<'static, Result<Response, Infallible>> {
    let (call, ticket) = (operation.call.clone(), Arc::new(ticket));
    if format.0 != ReplyMode::Json {
        call.outbox.open();
    }
    let mut work = to_message(operation, ticket.clone());
    Box::pin(async move {
        if call.finishes_regardless() {
            work = Box::pin(
                tokio::spawn(work).map(|joined| joined.unwrap_or_else(|_| Err(Error::panicked()))),
            );
        }
        let source = CallSource(call);
        let call = &source.0;
        match unless(&mut work, needs_stream(call, format)).await {
            // An error with a status of its own goes out with it for as long as it can.
            Ok(message)
                if call.outbox.is_empty()
                    || message
                        .as_ref()
                        .is_err_and(|error| error.delivery() == Delivery::Status) =>
            {
                return Ok(whole(&call.envelope, message, format, ticket));
            }
            Ok(message) => finish_stream(call, message),
            Err(()) => {
                let call = call.clone();
                tokio::spawn(async move { finish_stream(&call, work.await) });
            }
        }
        let call = call.clone();
        Ok(EventStream::respond(source, &call, ticket))
    })
}

fn to_message(
    operation: Operation,
    ticket: Arc<Ticket>,
) -> BoxFuture<'static, Result<Message, Error>> {
    let (call, span) = (operation.call.clone(), ticket.observation.span().clone());
    let supervised = span.in_scope(|| supervise(operation));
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

async fn needs_stream(call: &Call, format: Format) {
    if format.0 == ReplyMode::Json {
        return std::future::pending().await;
    }
    let settings = &call.runtime.settings;
    first(
        call.outbox.first_event(),
        sleep(settings.stream_after.min(settings.keep_alive)),
    )
    .await;
}

fn finish_stream(call: &Call, message: Result<Message, Error>) {
    let text = match message {
        Ok(message) => message.into_vec(),
        Err(error) => error.to_message(call.envelope.id()).into_bytes(),
    };
    call.outbox.finish(frame::event(&text));
}

/// Runs an operation, layers and all, within its time. If it becomes a task, this gives the
/// task's first state and leaves the rest to the task's runner.
pub(crate) fn supervise(
    operation: Operation,
) -> impl Future<Output = Result<Outcome, Error>> + Send {
    let call = operation.call.clone();
    let started = std::panic::catch_unwind(AssertUnwindSafe(|| operation.advance()));
    async move {
        let mut work = started.map_err(|_| Error::panicked())?;
        let ended = unless(
            AssertUnwindSafe(&mut work).catch_unwind(),
            unless(call.stop.wait(), out_of_time(&call)),
        )
        .await;
        let (stop, result) = match ended {
            Ok(result) => (
                call.stop.take(),
                Some(result.unwrap_or_else(|_| Err(Error::panicked()))),
            ),
            Err(Ok(stop)) => (Some(stop), None),
            Err(Err(error)) => return Err(error),
        };
        let result = match (stop, result) {
            (Some(Stop::Promoted(promotion)), None) => {
                Ok(task::launch(call.clone(), *promotion, work))
            }
            (Some(Stop::Promoted(promotion)), Some(result)) => Ok(task::launch(
                call.clone(),
                *promotion,
                Box::pin(std::future::ready(result)),
            )),
            (_, Some(result)) => result,
            (_, None) => Err(Error::cancelled()),
        };
        let awaited = call
            .task
            .as_deref()
            .and_then(|run| Some((run, run.awaited()?)));
        match (awaited, result) {
            (Some((run, id)), Ok(created)) if created.result_type() == "task" => {
                Box::pin(task::wait(&call, run, id, created)).await
            }
            (_, result) => result,
        }
    }
}

pub(crate) async fn out_of_time(call: &Call) -> Error {
    call.runtime
        .quotas
        .out_of_time("call_time", call.limits.call_time)
        .await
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
