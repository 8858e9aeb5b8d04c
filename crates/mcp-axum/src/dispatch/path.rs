//! The steps that every request takes, whatever its revision.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use http::request::Parts;

use super::admit::admit;
use super::methods::LISTEN;
use super::oversight::Step;
use super::reply::{self, Reply, Ticket};
use super::request_catalogue::RequestCatalogue;
use super::{Server, subscription};
use crate::auth::Principal;
use crate::config::ReplyMode;
use crate::error::Error;
use crate::layers::Accepted;
use crate::operation::Operation;
use crate::runtime::TOKEN_BYTES;
use crate::telemetry::Observation;
use crate::wire::Envelope;

/// A request that has passed the HTTP layers and has been read.
pub(super) struct Request {
    pub(super) parts: Box<Parts>,
    pub(super) envelope: Envelope,
    pub(super) who: Option<Principal>,
    /// Set for a step in another call's transaction.
    pub(super) step: Option<Box<Step>>,
}

/// `parts` must have the envelope, a `Cancellation` and any principal among its extensions.
pub(crate) fn dispatch(
    server: Arc<Server>,
    parts: Box<Parts>,
    envelope: Envelope,
    accepted: Accepted,
) -> impl Future<Output = Reply> + Send {
    let who = parts.extensions.get().cloned();
    let request = Request {
        parts,
        envelope,
        who,
        step: None,
    };
    async move {
        let (ticket, envelope, admitted) = enter(&server, request).await;
        let runtime = &server.runtime;

        // Its layers and its handler.
        let ticket = Arc::new(ticket);
        let running = match admitted {
            Err(error) => {
                let (who, size) = (ticket.observation.principal(), envelope.body_size());
                let hold = runtime.quotas.hold_back(who, error.status(), size);
                let refusal = reply::refuse(runtime, &envelope, error, ticket);
                envelope.forget_arguments();
                hold.await;
                return refusal;
            }
            Ok(operation) if envelope.method() == LISTEN => {
                return Box::pin(subscription::listen(&server, operation, ticket, accepted)).await;
            }
            Ok(operation)
                if operation
                    .call
                    .spec
                    .as_ref()
                    .is_some_and(|it| it.opens_subscription) =>
            {
                return Box::pin(subscription::open_extension(operation, ticket, accepted)).await;
            }
            Ok(operation) => {
                let mode = accepted.choose(runtime.settings.reply_mode);
                reply::run(operation, ticket, mode != ReplyMode::Json)
            }
        };
        running.await
    }
}

/// All that comes before the layers. It also gives the envelope of the call that will run.
pub(super) async fn enter(
    server: &Arc<Server>,
    mut request: Request,
) -> (Ticket, Envelope, Result<Operation, Error>) {
    // The tools that it can use. A call by name becomes a call of its target here.
    let mut catalogue = RequestCatalogue::default();
    let picked = catalogue.pick(server, &mut request).await;

    let (runtime, envelope) = (&server.runtime, request.envelope.clone());
    let (who, parts) = (request.who.clone(), &request.parts);
    let mut ticket = Ticket {
        observation: Observation::start(&envelope, who, parts, &runtime.quotas.meters),
        permit: None,
        log_entry: None,
    };

    let is_step = request.step.is_some();
    ticket.observation.is_step = is_step;

    // Its entry, its scopes, its quotas and its arguments.
    let catalogue = picked.map(|()| &catalogue);
    let size = envelope.effort();
    let payer = (size >= TOKEN_BYTES).then(|| request.who.clone()).flatten();
    let admit = || guarded(|| admit(server, catalogue, request, &mut ticket));
    let mut admitted = runtime.quotas.reading(size, payer.as_ref(), admit);
    if let Some(permit) = ticket.permit.as_mut().filter(|it| it.needs_confirming()) {
        permit.is_step = is_step;
        admitted = Box::pin(permit.confirm()).await.and(admitted);
    }
    ticket.observation.is_preview = admitted.as_ref().is_ok_and(Operation::is_preview);

    (ticket, envelope, admitted)
}

/// Runs a step that calls the user's code, such as a `visible_if` predicate.
pub(super) fn guarded<T>(step: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| Err(Error::panicked()))
}
