//! Opens a subscription to as much as the caller may see.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::Response;
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use mcp_axum_protocol::code;
use tracing::Instrument;

use super::filter::{is_granted, requested};
use super::source::Subscription;
use crate::call::Call;
use crate::config::ReplyMode;
use crate::dispatch::Server;
use crate::dispatch::prepare::prepare;
use crate::dispatch::reply::{self, EventStream, Format, Ticket};
use crate::dispatch::resolve::resolve;
use crate::error::Error;
use crate::layers::{Accepted, Cancellation};
use crate::operation::Operation;
use crate::task;

pub(crate) async fn listen(
    server: Arc<Server>,
    operation: Operation,
    ticket: Ticket,
) -> Result<Response, Infallible> {
    let (call, ticket) = (operation.call.clone(), Arc::new(ticket));
    let opening = Box::pin(open(&server, operation, ticket.clone()))
        .instrument(ticket.observation.span().clone());
    let opened = crate::util::race::unless(opening, reply::out_of_time(&call)).await;
    Ok(match opened.flatten() {
        Ok(subscription) => EventStream::respond(subscription, &call, ticket),
        Err(error) => reply::refuse(
            &call.runtime,
            &call.envelope,
            error,
            ticket,
            Format::of(ReplyMode::Json),
        ),
    })
}

pub(super) fn require_stream(headers: &HeaderMap) -> Result<(), Error> {
    if !Accepted::by(headers).stream {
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
    operation: Operation,
    ticket: Arc<Ticket>,
) -> Result<Subscription, Error> {
    let (call, parts) = (operation.call.clone(), operation.parts.clone());
    require_stream(&parts.headers)?;
    let mut filter = requested(&call.envelope, &call.runtime.settings.limits)?;
    reply::supervise(operation).await?;
    if let Some(uris) = &mut filter.resource_subscriptions {
        for uri in std::mem::take(uris) {
            if is_granted(&parts, &uri) || can_read(server, &call, &parts, &uri).await {
                uris.push(uri);
            }
            // Quick handlers never wait, and a thousand of them would keep other callers waiting.
            tokio::task::yield_now().await;
        }
    }
    if let Some(ids) = &mut filter.task_ids {
        *ids = task::visible(&call, std::mem::take(ids), server.catalogue.tools()).await?;
    }
    Ok(Subscription::open(&call, filter, ticket).await)
}

/// Only the resource's handler knows whose object a URI names, so this reads it.
async fn can_read(server: &Arc<Server>, listen: &Call, parts: &Parts, uri: &str) -> bool {
    let mut parts = parts.clone();
    if let Some(token) = &listen.cancellation {
        parts.extensions.insert(Cancellation(token.child_token()));
    }
    let read = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        read_for(server, listen, parts, uri)
    }));
    let Ok(Ok(read)) = read else { return false };
    reply::supervise(read)
        .await
        .is_ok_and(|outcome| !outcome.is_input_required())
}

/// The operation that reads `uri` for the caller of `listen`, under every check of a read.
fn read_for(
    server: &Arc<Server>,
    listen: &Call,
    parts: Parts,
    uri: &str,
) -> Result<Operation, Error> {
    let (envelope, who) = (listen.envelope.as_read_of(uri), listen.principal.clone());
    let entries = server.catalogue.entries();
    let target = resolve(server, &entries, &envelope, who.as_ref())?;
    target.authorize(who.as_ref(), server.runtime.settings.policy)?;
    let mut operation = prepare(server, parts, &envelope, who, target)?;
    operation.parts.extensions.insert(envelope);
    Ok(operation)
}
