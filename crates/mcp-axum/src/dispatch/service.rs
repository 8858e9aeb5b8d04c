//! The router as a tower service, which answers in the HTTP form of revision 2026-07-28.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Request, StatusCode};
use tower::Service;

use super::{Server, dispatch, reply};
use crate::error::Error;
use crate::layers::Accepted;
use crate::telemetry::Caller;
use crate::wire::Envelope;

/// The endpoint without its HTTP layers, for stacking them by hand. See
/// [`Mcp::service`](crate::Mcp::service).
///
/// It dispatches the [`Envelope`] that a [`VersionLayer`](crate::layer::VersionLayer) made, and
/// refuses every request without one.
#[derive(Debug, Clone)]
pub struct McpService(pub(crate) Arc<Server>);

impl McpService {
    /// This revision has no notification that a server acts on.
    async fn accept_notification(
        self,
        caller: Caller,
        size: usize,
    ) -> Result<Response, Infallible> {
        let (quotas, who) = (&self.0.runtime.quotas, caller.principal());
        let Err(error) = quotas.charge_refused(who, size) else {
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        let refusal = caller.refuse(&error, None);
        quotas.hold_back(who, error.status(), size).await;
        Ok(refusal)
    }
}

impl<B> Service<Request<B>> for McpService {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let parts = Box::new(request.into_parts().0);
        let Some(envelope) = parts.extensions.get::<Envelope>().cloned() else {
            let error = Error::missing_layer("`McpService`", "put `VersionLayer` in front of it");
            return Box::pin(ready(Ok(error.to_response(None))));
        };
        if envelope.id().is_none() {
            let caller = Caller::of(&parts.extensions);
            return Box::pin(
                self.clone()
                    .accept_notification(caller, envelope.body_size()),
            );
        }
        let accepted = Accepted::by(&parts.headers);
        let mode = accepted.choose(self.0.runtime.settings.reply_mode);
        let replying = dispatch(self.0.clone(), parts, envelope.clone(), accepted);
        Box::pin(replying.map(move |reply| Ok(reply::to_http(reply, &envelope, mode))))
    }
}
