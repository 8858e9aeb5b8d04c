//! Decides whether a request may go ahead: its entry, its scopes, the switches, and then the quotas.

use std::sync::Arc;

use super::methods::LISTEN;
use super::path::Request;
use super::prepare::prepare;
use super::reply::Ticket;
use super::request_catalogue::RequestCatalogue;
use super::{Server, activity, subscription};
use crate::config::Work;
use crate::error::Error;
use crate::operation::Operation;
use crate::runtime::TOKEN_BYTES;

/// A request that is refused before the quotas is still charged to its caller's rate limit.
pub(super) fn admit(
    server: &Arc<Server>,
    catalogue: Result<&RequestCatalogue, Error>,
    request: Request,
    ticket: &mut Ticket,
) -> Result<Operation, Error> {
    let (settings, quotas) = (&server.runtime.settings, &server.runtime.quotas);
    let shared = server.catalogue.entries();
    server.resume(&shared);

    let (envelope, who) = (&request.envelope, request.who.as_ref());
    let target = catalogue.and_then(|catalogue| catalogue.resolve(server, &shared, envelope, who));
    let entry = (target.as_ref().ok()).and_then(|target| Some(&target.entry?.spec));
    if let Some(entry) = entry {
        ticket.observation.name(envelope, entry);
    }
    if let Some(recorder) = &server.runtime.activity {
        ticket.log_entry = activity::begin(recorder, &request, entry.map(|entry| &**entry));
    }
    let Request {
        parts,
        envelope,
        who,
        step,
    } = request;
    let target = target.and_then(|target| {
        target.authorize(who.as_ref(), settings.policy)?;
        if entry.is_some() || can_be_switched_off(envelope.method()) {
            server
                .runtime
                .check_switches(who.as_ref(), entry.map(|entry| &**entry))?;
        }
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
    let log_entry = ticket.log_entry.as_ref();
    let operation = prepare(server, parts, &envelope, who, target, step, log_entry)?;
    if let Some((log_entry, entry)) = log_entry.zip(entry) {
        activity::note_arguments(log_entry, entry, &operation);
    }
    Ok(operation)
}

/// Of the library's own methods. A client that is off can still connect, so that its model gets to
/// see the reason, and its lists are empty.
fn can_be_switched_off(method: &str) -> bool {
    matches!(method, "tasks/get" | "tasks/update")
}
