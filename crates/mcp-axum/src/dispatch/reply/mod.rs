//! Runs an operation, and gives its reply: one response, or a stream if it turns out to need one.

mod http;
mod response;
mod run;
mod stream;
mod supervision;

use std::sync::Arc;

pub(super) use http::to_http;
pub use response::Response;
pub(super) use run::run;
pub(super) use stream::Source;
pub use stream::{Chunk, ReplyStream};
pub(crate) use supervision::{out_of_time, supervise};

use tracing::Instrument;

use crate::error::Error;
use crate::operation::Operation;
use crate::operations::activity::PendingEntry;
use crate::runtime::{Permit, Runtime};
use crate::telemetry::{Ending, Observation};
use crate::wire::{Envelope, Frame, Outcome, readable_errors};

/// What a request is answered with.
#[derive(Debug)]
pub enum Reply {
    /// The request has ended, and had nothing to say before that.
    Whole(Result<Response, Error>),
    /// The request has notifications, is slow, or is a subscription.
    Stream(Box<ReplyStream>),
}

/// What a request holds until its handler has ended and its last byte has gone.
pub(super) struct Ticket {
    pub(super) observation: Observation,
    pub(super) permit: Option<Permit>,
    /// Its entry in the activity log.
    pub(super) log_entry: Option<Arc<PendingEntry>>,
}

impl Ticket {
    /// The first ending counts.
    pub(super) fn end(&self, ending: Ending) {
        self.observation.end(ending);
        if let Some(log_entry) = &self.log_entry {
            log_entry.end(ending);
        }
    }
}

/// Answers a request that was refused before its handler, or before its stream opened.
pub(super) fn refuse(
    runtime: &Runtime,
    envelope: &Envelope,
    error: Error,
    ticket: Arc<Ticket>,
) -> Reply {
    let ended = conclude(runtime, envelope, Err(error), usize::MAX, &ticket);
    Reply::Whole(ended.map(|frame| Response::new(frame, ticket)))
}

/// Runs a step of another call, which has no reply of its own.
pub(super) async fn run_step(
    admitted: Result<Operation, Error>,
    ticket: Ticket,
) -> Result<Outcome, Error> {
    let span = ticket.observation.span().clone();
    let result = async { supervise(admitted?).await }.instrument(span).await;
    let reason = result.as_ref().err().and_then(Error::reason);
    ticket.end(Ending::of(&result).because(reason));
    result
}

/// Has the request's codec write the result, and records how the request ended.
fn conclude(
    runtime: &Runtime,
    envelope: &Envelope,
    result: Result<Outcome, Error>,
    result_size: usize,
    ticket: &Ticket,
) -> Result<Frame, Error> {
    let reason = result.as_ref().err().and_then(Error::reason);
    if let Some(log_entry) = &ticket.log_entry {
        super::activity::note_result(log_entry, &result);
    }
    let result = readable_errors(envelope, result);
    let ending = Ending::of(&result).because(reason);
    let frame = result
        .and_then(|outcome| Frame::result(envelope, outcome, &runtime.server_info, result_size))
        .inspect_err(Error::log_detail);
    let ending = frame.as_ref().map_or_else(Ending::failed, |_| ending);
    ticket.end(ending);
    frame
}
