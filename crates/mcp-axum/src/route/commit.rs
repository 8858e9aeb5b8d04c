//! Ends a route's transaction before the app's middleware sees the response.
//!
//! A session layer saves on the way out. On SQLite it would wait for the lock of a transaction
//! that ends only after that layer has returned.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use mcp_axum_protocol::ToolResult;
use serde_json::value::to_raw_value;
use tower::Service;

use super::reply::{self, RouteCall};
use crate::call::{Call, Verdict, settle};
use crate::dispatch::Serving;
use crate::error::Error;
use crate::layers::ResponseFuture;
use crate::wire::Outcome;

/// Middleware that commits or rolls back a route tool's transaction as soon as the handler has
/// answered. Put it inside any middleware that writes to the database on the way out, as a session
/// layer does. [`TxLayer`](crate::layer::TxLayer) and [`Mcp::idempotency_layer`](crate::Mcp::idempotency_layer)
/// do the same, so a route that has either does not need this. Requests that are not a tool's pass through.
///
/// ```
/// # use axum::{Router, middleware::from_fn, routing::post};
/// # async fn add_note() {}
/// let api: Router = Router::new()
///     .route("/notes", post(add_note))
///     .route_layer(from_fn(mcp_axum::route::commit));
/// ```
pub async fn commit(request: Request, next: Next) -> Response {
    match EarlyCommit::of(&request) {
        Some(commit) => commit.after(next.run(request).await).await,
        None => next.run(request).await,
    }
}

pub(crate) struct EarlyCommit {
    route_call: Arc<RouteCall>,
    call: Arc<Call>,
}

impl EarlyCommit {
    /// `None` unless a tool sent the request, and no outer middleware holds its transaction.
    fn of(request: &Request) -> Option<Self> {
        let route_call = request.extensions().get::<Arc<RouteCall>>()?.clone();
        let call = request.extensions().get::<Serving>()?.call.clone();
        let is_held = call.unit().is_transactional() && !call.is_step;
        (!is_held && !route_call.target.is_from_handler).then_some(Self { route_call, call })
    }

    /// Calls a route, and ends the transaction that it opens if a tool sent the request.
    pub(crate) fn around<S>(route: &mut S, request: Request) -> ResponseFuture<S::Future, S::Error>
    where
        S: Service<Request, Response: IntoResponse, Error: Send + 'static, Future: Send + 'static>,
    {
        let Some(commit) = Self::of(&request) else {
            return ResponseFuture::passed(route.call(request));
        };
        let handling = route.call(request);
        ResponseFuture::boxed(async move {
            let response = handling.await?.into_response();
            Ok(commit.after(response).await)
        })
    }

    async fn after(self, response: Response) -> Response {
        if self.call.is_step {
            // The plan ends the transaction, and must know even if outer middleware tries again.
            if response.status().as_u16() >= 400 {
                self.call.unit().fail_step();
            }
            return response;
        }
        if !self.call.unit().is_transactional() {
            return response;
        }
        self.end_transaction(response)
            .await
            .unwrap_or_else(|error| {
                self.route_call.committed.get_or_init(|| Err(error.clone()));
                error.into_response()
            })
    }

    async fn end_transaction(&self, response: Response) -> Result<Response, Error> {
        let (call, unit) = (&*self.call, self.call.unit());
        let (head, mut body) = response.into_parts();
        let bytes = reply::read_body(head.status, &mut body, call).await;
        let outcome = (bytes.clone()).and_then(|bytes| self.route_call.outcome(&head, bytes, call));
        match outcome {
            Ok(outcome) => {
                let outcome = settle(call, unit, Ok(outcome)).await?;
                self.route_call.committed.get_or_init(|| Ok(outcome));
            }
            Err(error) => {
                unit.finish(Verdict::DidNothing).await?;
                if head.status.is_success() {
                    return Err(error);
                }
            }
        }
        Ok(Response::from_parts(head, bytes?.into()))
    }
}

/// The call's result, given the one that was committed and the one that came out of the app's
/// middleware. That may have censored or refused the reply, so a replay must get the latter too.
pub(super) async fn reconcile(
    committed: Outcome,
    last: Result<Outcome, Error>,
    call: &Call,
) -> Result<Outcome, Error> {
    let last = last.unwrap_or_else(|error| {
        tracing::error!(
            ?error,
            "a route's reply failed after its transaction was committed"
        );
        let text = format!("The work was done, so do not repeat it. Its reply failed: {error}");
        ToolResult::error(text).into()
    });
    let written = |outcome: &Outcome| to_raw_value(&outcome.tool_result()).map_err(Error::internal);
    let result = written(&last)?;
    if result.get() != written(&committed)?.get() {
        call.unit().replace_result(result).await?;
    }
    Ok(last)
}
