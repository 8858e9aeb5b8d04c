use axum::body::to_bytes;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use mcp_axum::Error;
use mcp_axum::host::warn_repeated;

use crate::{Emitter, Event};

/// Middleware that emits a route's JSON reply as the event `E`, so that its handler stays as it is.
///
/// ```
/// # use axum::{Router, middleware::from_fn, routing::post};
/// use mcp_axum_events::{Event, emit_reply};
///
/// #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// struct Opened {
///     id: i64,
/// }
///
/// impl Event for Opened {
///     const NAME: &'static str = "ticket.opened";
/// }
///
/// # async fn create_ticket() {}
/// let create = post(create_ticket).route_layer(from_fn(emit_reply::<Opened>));
/// let api: Router = Router::new().route("/tickets", create);
/// ```
///
/// The event has only the fields of `E`, and joins the transaction as an [`Emitter`]'s does. So put
/// this inside the `TxLayer`, and inside any layer that compresses or wraps the reply.
///
/// Only a 2xx emits, so a handler that redirects after its write must emit itself. If the body is no `E`,
/// or the event has no audience, the request fails with 500 and its transaction rolls back.
pub async fn emit_reply<E: Event>(
    emitter: Emitter,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    let response = next.run(request).await;
    if response.status().is_redirection() {
        let cause = "the route redirected; if it wrote, its handler must emit the event itself";
        warn_repeated("`emit_reply` emitted nothing", &cause);
    }
    if !response.status().is_success() {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let reply = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
    let event: E = serde_json::from_slice(&reply).map_err(|error| {
        Error::internal(format_args!(
            "`emit_reply` cannot read the route's reply as the event `{}`: {error}",
            E::NAME
        ))
    })?;
    emitter.emit(&event).await?;
    Ok(Response::from_parts(head, reply.into()))
}
