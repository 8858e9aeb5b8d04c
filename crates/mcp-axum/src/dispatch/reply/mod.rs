//! Runs an operation, and answers with JSON or with a stream, whichever it turns out to need.

mod body;
mod driver;
mod stream;
mod supervision;

use std::sync::Arc;

use axum::response::Response;
use body::{body, hold};
pub(crate) use driver::Driver;
use http::HeaderMap;
pub(crate) use stream::{EventStream, Source};
pub(crate) use supervision::{out_of_time, supervise};

use crate::config::ReplyMode;
use crate::error::{Delivery, Error};
use crate::layers::Accepted;
use crate::runtime::{Permit, Runtime};
use crate::telemetry::{Ending, Observation};
use crate::util::response::{json_response_in, stream_response};
use crate::wire::frame::{self, Message};
use crate::wire::{Envelope, Outcome, readable_errors};

/// The reply mode of one request.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Format(ReplyMode);

impl Format {
    pub(crate) fn of(mode: ReplyMode) -> Self {
        Self(mode)
    }

    pub(crate) fn choose(mode: ReplyMode, Accepted { json, stream }: Accepted) -> Self {
        Self(match (json, stream) {
            (_, false) => ReplyMode::Json,
            (false, true) => ReplyMode::Stream,
            (true, true) => mode,
        })
    }
}

/// What a request holds until its handler has ended and its last byte has gone.
pub(crate) struct Ticket {
    pub(crate) observation: Observation,
    pub(crate) permit: Option<Permit>,
}

/// Answers a request that was refused before it became an operation.
pub(crate) fn refuse(
    runtime: &Runtime,
    envelope: &Envelope,
    error: Error,
    ticket: Arc<Ticket>,
    format: Format,
) -> Response {
    let ending = conclude(runtime, envelope, Err(error), usize::MAX, &ticket);
    whole(envelope, ending, format, ticket, HeaderMap::new())
}

/// Serializes a result, and records how the request ended.
pub(crate) fn conclude(
    runtime: &Runtime,
    envelope: &Envelope,
    result: Result<Outcome, Error>,
    result_size: usize,
    ticket: &Ticket,
) -> Result<Message, Error> {
    let reason = result.as_ref().err().and_then(Error::reason);
    let result = readable_errors(envelope, result);
    let ending = Ending::of(&result).because(reason);
    let message = result.and_then(|outcome| {
        frame::result(
            envelope.id().unwrap_or("null"),
            outcome,
            &runtime.server_info,
            result_size,
        )
    });
    ticket
        .observation
        .end(message.as_ref().map_or_else(Ending::failed, |_| ending));
    message
}

/// A reply that is complete before its headers are sent.
pub(crate) fn whole(
    envelope: &Envelope,
    message: Result<Message, Error>,
    format: Format,
    ticket: Arc<Ticket>,
    headers: HeaderMap,
) -> Response {
    match (message, format.0) {
        (Ok(message), ReplyMode::Stream) => {
            stream_response(hold(frame::event(&message.into_vec()), &ticket).into())
        }
        (Ok(message), _) => json_response_in(headers, body(message, &ticket)),
        (Err(error), ReplyMode::Stream) if error.delivery() != Delivery::Status => {
            stream_response(frame::event(error.to_message(envelope.id()).as_bytes()).into())
        }
        (Err(error), _) => error.reply(envelope.id()),
    }
}
