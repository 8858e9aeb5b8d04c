//! Runs a call until it has its response or needs a stream.
//!
//! A quick call runs inline, with no spawn and no timer. One that sends a notification or stays
//! silent moves to a task of its own, because hyper stops polling a body whose reader has stalled,
//! and a deadline inside that body would never fire.

use std::future::{poll_fn, ready};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either};
use tracing::Instrument;

use super::supervision::supervise_streaming;
use super::{Reply, ReplyStream, Response, Source, Ticket, conclude};
use crate::budget::{self, Origin};
use crate::call::{Call, Stop, Unsent};
use crate::config::{Kind, Spec};
use crate::error::{Delivery, Error};
use crate::operation::Operation;
use crate::util::clock;
use crate::util::race::unless;
use crate::wire::{Frame, Outcome};

type Work = BoxFuture<'static, Result<Frame, Error>>;

/// Fields drop in order, so a call learns that its client has left before its work is dropped.
struct Running {
    source: CallSource,
    work: Work,
}

pub(crate) fn run(
    operation: Operation,
    ticket: Arc<Ticket>,
    can_stream: bool,
) -> impl Future<Output = Reply> {
    let source = CallSource(operation.call.clone());
    if can_stream {
        source.0.outbox.open();
    }
    let mut work = start(operation, ticket.clone(), can_stream);
    if source.0.finishes_regardless() {
        let joined = tokio::spawn(work);
        work = Box::pin(joined.map(|ended| ended.unwrap_or_else(|_| Err(Error::panicked()))));
    }
    let running = Running { source, work };
    async move {
        let mut running = running;
        let outbox = &running.source.0.outbox;
        let needs_stream = poll_fn(|cx| outbox.poll_needs_stream(cx));
        // An error with a status of its own goes out with it for as long as it can.
        let has_status = |error: &Error| error.delivery() == Delivery::Status;
        match unless(&mut running.work, needs_stream).await {
            Ok(ended) if outbox.is_empty() || ended.as_ref().is_err_and(has_status) => {
                return Reply::Whole(ended.map(|frame| Response::new(frame, ticket)));
            }
            Ok(ended) => outbox.finish(ended),
            Err(()) => {
                let (call, work) = (running.source.0.clone(), running.work);
                tokio::spawn(async move {
                    let ended = work.await;
                    (call.runtime.quotas).charge_sent(call.principal.as_ref(), call.outbox.bytes());
                    call.outbox.finish(ended);
                });
            }
        }
        let call = running.source.0.clone();
        ReplyStream::open(running.source, &call, ticket)
    }
}

fn start(mut operation: Operation, ticket: Arc<Ticket>, can_stream: bool) -> Work {
    let (call, span) = (operation.call.clone(), ticket.observation.span().clone());
    let settings = &call.runtime.settings;
    let silence = settings.stream_after.min(settings.keep_alive);
    let stream_at = can_stream.then(|| clock::deadline(ticket.observation.started(), silence));
    let origin = Origin::of(&mut operation);
    let supervised = span.in_scope(|| supervise_streaming(operation, stream_at));
    let end = move |call: &Call, result: Result<Outcome, Error>| {
        let most = call.limits.result_size;
        let size = result.as_ref().map_or(0, Outcome::expected_size);
        let write = || conclude(&call.runtime, &call.envelope, result, most, &ticket);
        let frame = call.writing(size, write);
        let sent = frame.as_ref().map_or(0, Frame::size);
        (call.runtime.quotas).charge_sent(call.principal.as_ref(), sent);
        frame
    };
    let concluded = supervised.then(move |result| match origin.zip(call.spec.as_deref()) {
        Some((origin, tool))
            if (result.iter().filter_map(Outcome::tool_result))
                .any(|it| budget::is_over(it, tool, &call)) =>
        {
            Either::Right(Box::pin(async move {
                end(&call, shortened(result, &call, origin).await)
            }))
        }
        _ => Either::Left(ready(end(&call, result))),
    });
    Box::pin(concluded.instrument(span))
}

async fn shortened(
    result: Result<Outcome, Error>,
    call: &Call,
    origin: Origin,
) -> Result<Outcome, Error> {
    let mut outcome = result?;
    if let Some((result, tool)) = outcome.tool_result_mut().zip(call.spec.as_ref()) {
        budget::shorten(result, tool, call, origin).await?;
    }
    Ok(outcome)
}

/// The reading end of a call. Dropping it is how the call learns that its client has left.
struct CallSource(Arc<Call>);

impl Source for CallSource {
    fn is_subscription(&self) -> bool {
        false
    }

    fn poll_unsent(&mut self, cx: &mut Context<'_>) -> Poll<Unsent> {
        self.0.outbox.poll_unsent(cx)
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
