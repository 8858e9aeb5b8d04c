//! What a subscription asks for, and what that costs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use http::StatusCode;
use http::request::Parts;
use mcp_axum_protocol::code;
use serde::{Deserialize, Serialize};

use crate::config::Limits;
use crate::error::Error;
use crate::wire::Envelope;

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

/// A request extension for a `subscriptions/listen` that replaces another: the URIs that this caller's open subscription was granted.
/// They are neither read nor paid for again.
#[derive(Debug, Clone, Default)]
pub struct Granted(pub Arc<BTreeSet<String>>);

pub(super) fn is_granted(parts: &Parts, uri: &str) -> bool {
    parts
        .extensions
        .get()
        .is_some_and(|Granted(uris)| uris.contains(uri))
}

/// A token for each resource and task that will be read.
pub(crate) fn cost(envelope: &Envelope, parts: &Parts, limits: &Limits) -> u32 {
    let reads = requested(envelope, limits).map_or(0, |filter| {
        let uris = filter.resource_subscriptions.iter().flatten();
        let new_uris = uris.filter(|uri| !is_granted(parts, uri));
        new_uris.chain(filter.task_ids.iter().flatten()).count()
    });
    reads.try_into().unwrap_or(u32::MAX)
}

pub(super) fn check_id(envelope: &Envelope) -> Result<(), Error> {
    if envelope.id().is_some_and(|id| id.len() > LONGEST_ID) {
        let message = format!("a subscription's `id` can be at most {LONGEST_ID} bytes long");
        return Err(Error::malformed(code::INVALID_REQUEST, message));
    }
    Ok(())
}

pub(super) fn requested(envelope: &Envelope, limits: &Limits) -> Result<Filter, Error> {
    #[derive(Deserialize)]
    struct Params {
        notifications: Filter,
    }

    check_id(envelope)?;
    let mut filter = envelope.params::<Params>()?.notifications;
    let names = || {
        filter
            .resource_subscriptions
            .iter()
            .chain(&filter.task_ids)
            .flatten()
    };
    check_size(names(), limits)?;
    for names in [&mut filter.resource_subscriptions, &mut filter.task_ids]
        .into_iter()
        .flatten()
    {
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
    }
    Ok(filter)
}

/// Refuses more URIs and task ids, or longer ones, than one subscription may keep.
pub(crate) fn check_size<'a>(
    names: impl Iterator<Item = &'a String>,
    limits: &Limits,
) -> Result<(), Error> {
    let (count, bytes) = names.fold((0, 0), |(count, bytes), name| {
        (count + 1, bytes + name.len())
    });
    let (name, limit) = if count > limits.subscription_uris {
        ("subscription_uris", limits.subscription_uris)
    } else if bytes > limits.subscription_size {
        ("subscription_size", limits.subscription_size)
    } else {
        return Ok(());
    };
    Err(Error::over_limit(StatusCode::BAD_REQUEST, name, limit))
}
