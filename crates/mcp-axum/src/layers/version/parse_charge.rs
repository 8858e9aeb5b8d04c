//! Charges a caller's rate limit for a body that is parsed and then refused.

use std::sync::Arc;

use axum::response::Response;
use http::request::Parts;
use mcp_axum_protocol::header;

use crate::config::Work;
use crate::error::Error;
use crate::runtime::{Quotas, TOKEN_BYTES};
use crate::telemetry::{Caller, Unserved, refuse};

/// It does nothing in a layer that belongs to no endpoint.
#[derive(Clone, Default)]
pub(super) struct ParseCharge(pub(super) Option<Arc<Quotas>>);

impl ParseCharge {
    /// Refuses a large body unread if its caller is past a quota. A small one is parsed first, so
    /// that its refusal has its id.
    pub(super) fn check(&self, head: &Parts, size: usize) -> Result<(), Error> {
        let Some(quotas) = self.0.as_ref().filter(|_| size >= TOKEN_BYTES) else {
            return Ok(());
        };
        // A header that lies is refused after the parsing, and is charged then.
        let work = (head.headers.get(header::METHOD)).map(|method| match method.as_bytes() {
            b"subscriptions/listen" => Work::Subscription,
            _ => Work::Call,
        });
        quotas.check_before_parsing(work, head.extensions.get())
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
