//! Shows a tool's layers an earlier call again, before its stored result or its task is used.

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use http::request::Parts;
use serde_json::Value;

use super::{Chain, Operation, Outcome};
use crate::call::Call;
use crate::error::Error;
use crate::util::race::unless;

impl Chain {
    /// Runs a call of `tool` through these layers, for the caller of `request`. In place of the
    /// handler it gives them `stored`. The layers can refuse it, or change the outcome.
    pub(crate) async fn recheck(
        &self,
        request: (&Call, &Parts),
        tool: &str,
        arguments: Value,
        stored: Outcome,
    ) -> Result<Outcome, Error> {
        let (call, mut parts) = (request.0, Box::new(request.1.clone()));
        let envelope = call.envelope.as_call_of(tool, &arguments)?;
        parts.extensions.insert(envelope.clone());
        let has_result = stored.tool_result().is_some();
        let was_reached = Arc::new(AtomicBool::new(false));
        let reached = was_reached.clone();
        let chain = self.around_stored(Arc::new(move |_, ()| {
            reached.store(true, Ordering::Relaxed);
            Box::pin(ready(Ok(stored.clone())))
        }));
        let (who, cancellation) = (call.principal.clone(), call.cancellation.clone());
        let operation = Operation {
            call: Arc::new(Call::new(&call.runtime, envelope, who, None, cancellation)),
            parts,
            arguments,
            chain,
            depth: 0,
        };
        let layers = AssertUnwindSafe(async { operation.advance().await }).catch_unwind();
        let out_of_time = (call.runtime.quotas).out_of_time("call_time", call.limits.call_time);
        let outcome = unless(layers, out_of_time).await?;
        let outcome = outcome.map_err(|_| Error::panicked())?;
        match (was_reached.load(Ordering::Relaxed), outcome) {
            // What a layer makes of a result is the result, as in a call.
            (true, Err(error)) if has_result => error.into_tool_result().map(Outcome::from),
            (false, Ok(outcome)) if outcome.tool_result().is_none_or(|it| it.is_error) => {
                Err(Error::refused_input(
                    "The tool would refuse that call now, so its result is withheld.",
                ))
            }
            (_, outcome) => outcome,
        }
    }
}
