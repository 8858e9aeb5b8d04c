//! Opens a subscription to as much as the caller may see.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use axum::response::Response;
use http::StatusCode;
use http::request::Parts;
use mcp_axum_protocol::code;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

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

/// Every event repeats the request's id, so a long one would be multiplied by the URIs.
const LONGEST_ID: usize = 1024;

/// What a client asks for, and then what it is granted.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Filter {
    #[serde(skip_serializing_if = "is_off")]
    pub(super) tools_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) prompts_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "is_off")]
    pub(super) resources_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) resource_subscriptions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) task_ids: Option<Vec<String>>,
}

fn is_off(flag: &Option<bool>) -> bool {
    *flag != Some(true)
}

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

async fn open(
    server: &Arc<Server>,
    operation: Operation,
    ticket: Arc<Ticket>,
) -> Result<Subscription, Error> {
    let (call, parts) = (operation.call.clone(), operation.parts.clone());
    if !Accepted::by(&parts.headers).stream {
        let message =
            "a subscription is a stream, so the Accept header must allow text/event-stream";
        return Err(Error::refusal(
            "not_acceptable",
            StatusCode::NOT_ACCEPTABLE,
            code::INVALID_REQUEST,
            message,
        ));
    }
    let mut filter = requested(&call)?;
    reply::supervise(operation).await?;
    if let Some(uris) = &mut filter.resource_subscriptions {
        for uri in std::mem::take(uris) {
            if can_read(server, &call, &parts, &uri).await {
                uris.push(uri);
            }
        }
    }
    if let Some(ids) = &mut filter.task_ids {
        *ids = task::visible(&call, std::mem::take(ids)).await?;
    }
    Ok(Subscription::open(&call, filter, ticket).await)
}

fn requested(call: &Call) -> Result<Filter, Error> {
    #[derive(Deserialize)]
    struct Params {
        notifications: Filter,
    }

    if call.envelope.id().is_some_and(|id| id.len() > LONGEST_ID) {
        let message = format!("a subscription's `id` can be at most {LONGEST_ID} bytes long");
        return Err(Error::malformed(code::INVALID_REQUEST, message));
    }
    let mut filter = call.envelope.params::<Params>()?.notifications;
    let (limit, mut count) = (call.runtime.settings.limits.subscription_uris, 0);
    for names in [&mut filter.resource_subscriptions, &mut filter.task_ids]
        .into_iter()
        .flatten()
    {
        count += names.len();
        if count > limit {
            return Err(Error::over_limit(
                StatusCode::BAD_REQUEST,
                "subscription_uris",
                limit,
            ));
        }
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
    }
    Ok(filter)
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
