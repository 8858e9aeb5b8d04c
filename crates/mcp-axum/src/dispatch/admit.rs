//! Decides whether a request may go ahead: its entry, its scopes, and then the quotas.

use std::sync::Arc;

use super::methods::LISTEN;
use super::path::Request;
use super::prepare::prepare;
use super::reply::Ticket;
use super::request_catalogue::RequestCatalogue;
use super::{Server, subscription};
use crate::config::Work;
use crate::error::Error;
use crate::operation::Operation;
use crate::runtime::TOKEN_BYTES;

/// A request that is refused before the quotas is still charged to its caller's rate limit.
pub(super) fn admit(
    server: &Arc<Server>,
    catalogue: Result<&RequestCatalogue, Error>,
    Request {
        parts,
        envelope,
        who,
        step,
    }: Request,
    ticket: &mut Ticket,
) -> Result<Operation, Error> {
    let (settings, quotas) = (&server.runtime.settings, &server.runtime.quotas);
    let shared = server.catalogue.entries();
    server.resume(&shared);

    let target = catalogue.and_then(|catalogue| {
        let target = catalogue.resolve(server, &shared, &envelope, who.as_ref())?;
        if let Some(entry) = target.entry {
            ticket.observation.name(&envelope, &entry.spec);
        }
        target.authorize(who.as_ref(), settings.policy)?;
        Ok(target)
    });
    let target = target.or_else(|refusal| {
        let charged = quotas.charge_refused(who.as_ref(), envelope.body_size());
        charged.and(Err(refusal))
    })?;

    let for_bytes = u32::try_from(1 + envelope.body_size() / TOKEN_BYTES).unwrap_or(u32::MAX);
    let (work, cost) = match envelope.method() {
        LISTEN => (
            Work::Subscription,
            subscription::cost(&envelope, &parts, &settings.limits).max(for_bytes),
        ),
        _ if target
            .entry
            .is_some_and(|entry| entry.spec.opens_subscription) =>
        {
            (Work::Subscription, for_bytes)
        }
        _ => (Work::Call, for_bytes),
    };
    ticket.permit = Some(quotas.admit_at(cost, work, who.as_ref())?);
    prepare(server, parts, &envelope, who, target, step)
}
