//! What it costs a caller to have a body parsed, even one that is then refused.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use http::StatusCode;
use http::request::Parts;
use mcp_axum_protocol::header;

use crate::config::Work;

use crate::runtime::{Quotas, TOKEN_BYTES};
use crate::telemetry::{Caller, Unserved, refuse};

/// Up to this size, a body costs little more to parse than its request does to answer.
pub(super) const SMALL_BODY: usize = 8 << 10;
const HOLD_TIME: Duration = Duration::from_millis(100);

/// Delays the 429 for a body that is not small. A client that ignores `Retry-After` would send
/// the next at once, and have a worker read them all day at no cost.
pub(super) async fn hold_back(response: Response, size: usize) -> Response {
    if size > SMALL_BODY && response.status() == StatusCode::TOO_MANY_REQUESTS {
        tokio::time::sleep(HOLD_TIME).await;
    }
    response
}

/// It does nothing in a layer that belongs to no endpoint.
#[derive(Clone, Default)]
pub(super) struct ParseCharge(pub(super) Option<Arc<Quotas>>);

impl ParseCharge {
    /// Has a body of `size` bytes parsed. A large one is refused unread if its caller is past a
    /// quota. A smaller one is parsed first, so that its refusal has its id.
    pub(super) fn parse<T>(
        &self,
        head: Parts,
        size: usize,
        parse: impl FnOnce(Parts) -> T,
    ) -> Result<T, Box<Response>> {
        let Some(quotas) = self.0.as_ref().filter(|_| size >= TOKEN_BYTES) else {
            return Ok(parse(head));
        };
        // A header that lies is refused after the parsing, and is charged then.
        let work = (head.headers.get(header::METHOD)).map(|method| match method.as_bytes() {
            b"subscriptions/listen" => Work::Subscription,
            _ => Work::Call,
        });
        let caller = Caller::of(&head.extensions);
        match quotas.check_before_parsing(work, caller.principal()) {
            Ok(()) => Ok(quotas.reading(size, caller.principal(), || parse(head))),
            Err(error) => Err(Box::new(caller.refuse(&error, None))),
        }
    }

    /// If `response` turns a request away, audits it and charges for its `size` bytes. A caller who
    /// is past the rate limit is told that instead.
    pub(super) fn settle(&self, caller: &Caller, size: usize, response: Response) -> Response {
        if response.status().is_success() {
            return response;
        }
        let response = caller.audit(response);
        if let Some(quotas) = &self.0
            && response.status().is_client_error()
            && response.extensions().get::<Unserved>().is_some()
            && let Err(error) = quotas.charge_refused(caller.principal(), size)
        {
            return refuse(&error, None);
        }
        response
    }
}
