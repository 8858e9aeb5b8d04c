//! Opens a subscription to as much as the caller may see.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use http::StatusCode;
use http::request::Parts;
use mcp_axum_protocol::code;
use tracing::Instrument;

use super::filter::{is_granted, requested};
use super::source::Subscription;
use crate::call::Call;
use crate::dispatch::Server;
use crate::dispatch::prepare::prepare;
use crate::dispatch::reply::{self, Reply, ReplyStream, Ticket};
use crate::dispatch::resolve::resolve;
use crate::error::Error;
use crate::layers::{Accepted, Cancellation};
use crate::operation::Operation;
use crate::routing::{CallerCatalogue, VisibleEntries};
use crate::task;

/// Its futures are kept small. A large one that is freed leaves its pages resident, inside buffers
/// that the next connection would not have touched.
pub(in crate::dispatch) fn listen(
    server: &Arc<Server>,
    operation: Operation,
    ticket: Arc<Ticket>,
    accepted: Accepted,
) -> impl Future<Output = Reply> {
    let call = operation.call.clone();
    let opening = Box::pin(open(server, Box::new(operation), ticket.clone(), accepted))
        .instrument(ticket.observation.span().clone());
    async move {
        let opened = crate::util::race::unless(opening, reply::out_of_time(&call)).await;
        match opened.flatten() {
            Ok(subscription) => ReplyStream::open(subscription, &call, ticket),
            Err(error) => reply::refuse(&call.runtime, &call.envelope, error, ticket),
        }
    }
}

pub(super) fn require_stream(accepted: Accepted) -> Result<(), Error> {
    if !accepted.stream {
        let message =
            "a subscription is a stream, so the Accept header must allow text/event-stream";
        return Err(Error::refusal(
            "not_acceptable",
            StatusCode::NOT_ACCEPTABLE,
            code::INVALID_REQUEST,
            message,
        ));
    }
    Ok(())
}

async fn open(
    server: &Arc<Server>,
    operation: Box<Operation>,
    ticket: Arc<Ticket>,
    accepted: Accepted,
) -> Result<Subscription, Error> {
    let (call, parts) = (operation.call.clone(), operation.parts.clone());
    require_stream(accepted)?;
    let mut filter = requested(&call.envelope, &call.runtime.settings.limits)?;
    Box::pin(reply::supervise(*operation)).await?;
    let allowed = (server.catalogue).for_caller(call.principal.as_ref(), &parts.extensions);
    if let Some(uris) = &mut filter.resource_subscriptions {
        for uri in std::mem::take(uris) {
            if is_granted(&parts, &uri)
                || Box::pin(can_read(server, &call, &allowed, &parts, &uri)).await?
            {
                uris.push(uri);
            }
            // Quick handlers never wait, and a thousand of them would keep other callers waiting.
            tokio::task::yield_now().await;
        }
    }
    let mut tasks = None;
    if let Some(ids) = filter.task_ids.as_mut().filter(|ids| !ids.is_empty()) {
        let states = Box::pin(task::follow(&server.catalogue, &call, &parts, ids)).await?;
        tasks = (!ids.is_empty()).then_some(states);
    }
    let owner =
        (server.catalogue.loader().zip(call.principal.as_ref())).and_then(|(loader, who)| {
            // Naming an owner is the user's code, and no handler's guard is around it here.
            catch_unwind(AssertUnwindSafe(|| loader.owner_of(who))).ok()?
        });
    let toolset = owner.map(|it| it.topic());
    Ok(Box::pin(Subscription::open(&call, filter, toolset, tasks, ticket)).await)
}

/// Only the resource's handler knows whose object a URI names, so this reads it.
async fn can_read(
    server: &Arc<Server>,
    listen: &Call,
    allowed: &CallerCatalogue,
    parts: &Parts,
    uri: &str,
) -> Result<bool, Error> {
    let mut parts = Box::new(parts.clone());
    if let Some(token) = &listen.cancellation {
        parts.extensions.insert(Cancellation(token.child_token()));
    }
    let shared = server.catalogue.snapshot();
    let preparing = async {
        let is_shared = allowed.view(&shared, None)?.resource(uri).is_some();
        let own = if is_shared {
            None
        } else {
            allowed.toolset().await?
        };
        let view = allowed.view(&shared, own.as_deref())?;
        Ok::<_, Error>(read_for(server, view, listen, parts, uri).ok())
    };
    let prepared = AssertUnwindSafe(preparing).catch_unwind().await;
    let Some(read) = prepared.unwrap_or(Ok(None))? else {
        return Ok(false);
    };
    let outcome = reply::supervise(read).await;
    Ok(outcome.is_ok_and(|outcome| !outcome.is_input_required()))
}

/// The operation that reads `uri` for the caller of `listen`, under every check of a read.
fn read_for(
    server: &Arc<Server>,
    view: VisibleEntries<'_, '_>,
    listen: &Call,
    parts: Box<Parts>,
    uri: &str,
) -> Result<Operation, Error> {
    let (envelope, who) = (listen.envelope.as_read_of(uri), listen.principal.clone());
    let target = resolve(server, view, &envelope)?;
    target.authorize(who.as_ref(), server.runtime.settings.policy)?;
    server.runtime.check_switches(who.as_ref(), None)?;
    let mut operation = prepare(server, parts, &envelope, who, target, None, None)?;
    operation.parts.extensions.insert(envelope);
    Ok(operation)
}
