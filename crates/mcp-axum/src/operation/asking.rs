//! Lets code around a handler ask the client, as the handler can.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use crate::call::{Call, input_required};
use crate::error::Error;
use crate::handler::Running;
use crate::util::race::{first, unless};

/// Ends `layers` with its question, if it asks one while no handler runs.
pub(crate) fn asking(call: Arc<Call>, layers: Running) -> Running {
    Box::pin(async move {
        let mut asked = pin!(first(call.halt.wait(), input_required(&call)));
        let outside_handler = poll_fn(|cx| match call.has_reached_handler.load(Relaxed) {
            true if !call.has_left_handler.load(Relaxed) => Poll::Pending,
            _ => asked.as_mut().poll(cx),
        });
        match unless(layers, outside_handler).await {
            // The client would send the call again, and the handler would run twice.
            Err(Ok(_)) if call.has_reached_handler.load(Relaxed) => Err(Error::internal(
                "a layer asked for input after `next.run`; ask before it",
            )),
            Ok(result) | Err(result) => result,
        }
    })
}
