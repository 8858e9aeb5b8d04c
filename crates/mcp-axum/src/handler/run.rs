//! Runs a handler to its end, and settles its unit of work.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use http::StatusCode;

use super::Running;
use crate::call::{Call, input_required, settle};
use crate::error::Error;
use crate::util::race::{first, unless};
use crate::wire::{Outcome, readable_errors};

pub(crate) fn run(call: Arc<Call>, handler: Running) -> Running {
    call.has_reached_handler.store(true, Ordering::Relaxed);
    call.log_entry()
        .inspect(|log_entry| log_entry.reach_handler());
    Box::pin(to_the_end(Handling {
        call,
        finished: false,
        succeeded: false,
        handler: Some(handler),
    }))
}

/// A running handler. However it is dropped early, the token fires first, then the handler goes,
/// and then its transaction or lease.
struct Handling {
    call: Arc<Call>,
    finished: bool,
    succeeded: bool,
    handler: Option<Running>,
}

impl Handling {
    fn stop_handler(&mut self) {
        if self.handler.is_some()
            && !self.finished
            && let Some(token) = &self.call.cancellation
        {
            token.cancel();
        }
        self.handler = None;
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        self.stop_handler();
        self.call.has_left_handler.store(true, Ordering::Relaxed);
        if let Some(unit) = self.call.own_unit() {
            unit.abandon();
        } else if self.call.is_step && !self.succeeded {
            self.call.unit().fail_step();
        }
    }
}

async fn to_the_end(mut handling: Handling) -> Result<Outcome, Error> {
    let Handling {
        call,
        handler: Some(handler),
        finished,
        ..
    } = &mut handling
    else {
        return Err(Error::panicked());
    };
    let ended = unless(
        AssertUnwindSafe(handler).catch_unwind(),
        first(
            call.halt.wait(),
            first(input_required(call), call.transaction_lost()),
        ),
    )
    .await;
    *finished = matches!(ended, Ok(Ok(_)));
    let mut result = match ended {
        Ok(Ok(result)) => call.halt.take().unwrap_or(result),
        Ok(Err(_panic)) => Err(Error::panicked()),
        Err(result) => result,
    };
    handling.stop_handler();
    handling.succeeded = result
        .as_ref()
        .is_ok_and(|outcome| !outcome.is_tool_error());
    let call = &handling.call;
    if let Some(unit) = call.own_unit() {
        result = Box::pin(settle(call, unit, result)).await;
    }
    if call.principal.is_some() {
        result = result.map_err(Error::for_known_caller);
    }
    if let Some((log_entry, error)) = call.log_entry().zip(result.as_ref().err()) {
        log_entry.note(|fields| fields.reason = error.reason().map(Into::into));
    }
    let is_read = call.envelope.method() == "resources/read";
    match result {
        Err(error) if is_read && error.status() == StatusCode::NOT_FOUND => Err(
            Error::unknown_resource(call.envelope.name().unwrap_or_default()),
        ),
        result => readable_errors(&call.envelope, result),
    }
}
