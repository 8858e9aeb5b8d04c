//! What it takes to test subscriptions across tenants and under load.

use std::time::Duration;

use axum::Json;
use mcp_axum::{Error, McpRouter, Notifier, Principal, Resource, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Ledger;
use super::accounts::{Account, LedgerTx};

pub(super) fn router() -> McpRouter<Ledger> {
    let tenant = Resource::new("test://tenants/{name}", "tenant", own_tenant);
    McpRouter::new()
        .resource(tenant.description("Only its own tenant can read it."))
        .tool(Tool::new(
            "touch_with_write",
            "Publish an update in a transaction.",
            touch_with_write,
        ))
        .tool(Tool::new(
            "touch_many",
            "Publish an update of the notes 0 to n - 1.",
            touch_many,
        ))
}

#[derive(Deserialize, JsonSchema)]
struct Tenant {
    name: String,
}

async fn own_tenant(
    who: Option<Principal>,
    Json(Tenant { name }): Json<Tenant>,
) -> Result<String, Error> {
    let is_own = who.as_ref().and_then(Principal::tenant) == Some(&name);
    is_own
        .then_some(name)
        .ok_or_else(|| Error::not_found("tenant"))
}

#[derive(Deserialize, JsonSchema)]
struct Many {
    n: u16,
}

async fn touch_many(notifier: Notifier, Json(Many { n }): Json<Many>) -> Result<(), Error> {
    for id in 0..n {
        notifier.resource_updated(&format!("test://notes/{id}"))?;
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
struct Touch {
    uri: Account,
    /// Whether to roll back.
    fail: Option<bool>,
}

async fn touch_with_write(
    mut tx: LedgerTx,
    notifier: Notifier,
    Json(Touch { uri, fail }): Json<Touch>,
) -> Result<(), Error> {
    tx.add(&uri, 1, Duration::ZERO).await?;
    notifier.resource_updated(&uri.0)?;
    match fail {
        Some(true) => Err(Error::invalid("The write failed, as it was asked to.")),
        _ => Ok(()),
    }
}
