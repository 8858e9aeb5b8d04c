//! What it costs a caller to have a body parsed, even one that is then refused.

use std::sync::Arc;

use axum::response::Response;
use futures_util::FutureExt;
use http::request::Parts;
use mcp_axum_protocol::header;
use tokio::sync::OwnedSemaphorePermit;

use crate::config::Work;
use crate::layers::ResponseFuture;
use crate::runtime::{Quotas, TOKEN_BYTES};
use crate::telemetry::{Caller, Unserved, refuse};

/// Up to this size, a body costs little more to parse than its request does to answer.
pub(super) const SMALL_BODY: usize = 8 << 10;

/// It does nothing in a layer that belongs to no endpoint.
#[derive(Clone, Default)]
pub(super) struct ParseCharge(pub(super) Option<Arc<Quotas>>);

impl ParseCharge {
    /// A large body waits until its sender's others have been worked on.
    pub(super) async fn turn(&self, head: &Parts, size: usize) -> Option<OwnedSemaphorePermit> {
        let quotas = self.0.as_ref().filter(|_| size >= TOKEN_BYTES)?;
        quotas.large_turn(head.extensions.get()?).await
    }

    /// Has a body of `size` bytes parsed. A large one is refused unread if its caller is past a
    /// quota. A smaller one is parsed first, so that its refusal has its id.
    pub(super) fn parse<F, E: 'static>(
        &self,
        head: Parts,
        size: usize,
        effort: usize,
        parse: impl FnOnce(Parts) -> ResponseFuture<F, E>,
    ) -> ResponseFuture<F, E> {
        let Some(quotas) = self.0.as_ref().filter(|_| size >= TOKEN_BYTES) else {
            return parse(head);
        };
        // A header that lies is refused after the parsing, and is charged then.
        let work = (head.headers.get(header::METHOD)).map(|method| match method.as_bytes() {
            b"subscriptions/listen" => Work::Subscription,
            _ => Work::Call,
        });
        let caller = Caller::of(&head.extensions);
        match quotas.check_before_parsing(work, caller.principal()) {
            Ok(()) => quotas.reading(effort, caller.principal(), || parse(head)),
            Err(error) => ResponseFuture::boxed(
                self.delay_if_flooding(&caller, size, caller.refuse(&error, None))
                    .map(Ok),
            ),
        }
    }

    /// If `response` turns a request away, audits it and charges for its `size` bytes. A caller who
    /// is past the rate limit is told that instead.
    pub(super) fn settle(
        &self,
        caller: &Caller,
        size: usize,
        mut response: Response,
    ) -> impl Future<Output = Response> + use<> {
        if !response.status().is_success() {
            response = caller.audit(response);
        }
        if let Some(quotas) = self.quotas_to_charge(&response)
            && let Err(error) = quotas.charge_refused(caller.principal(), size)
        {
            response = refuse(&error, None);
        }
        self.delay_if_flooding(caller, size, response)
    }

    /// The quotas, if `response` is for a caller's fault that they have not seen.
    fn quotas_to_charge(&self, response: &Response) -> Option<&Quotas> {
        self.0.as_deref().filter(|_| {
            response.status().is_client_error() && response.extensions().get::<Unserved>().is_some()
        })
    }

    fn delay_if_flooding(
        &self,
        caller: &Caller,
        size: usize,
        response: Response,
    ) -> impl Future<Output = Response> + use<> {
        let hold = (self.quotas_to_charge(&response))
            .map(|quotas| quotas.hold_back(caller.principal(), response.status(), size));
        async move {
            if let Some(hold) = hold {
                hold.await;
            }
            response
        }
    }
}
