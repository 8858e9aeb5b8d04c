//! The events: a deposit's, which reaches the tenant, and a note's, which has the default audience.

use std::time::Duration;

use axum::Json;
use mcp_axum::{Error, Tool};
use mcp_axum_events::{Emitter, Event, EventLimits, EventType, Events};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::accounts::{Account, Ledger};
use crate::Failure;
use crate::settings::variable;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct DepositMade {
    pub(super) account: Account,
    pub(super) amount: i64,
}

impl Event for DepositMade {
    const NAME: &'static str = "deposit.made";
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// Only deposits to this account.
    account: Option<Account>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct NoteMade {
    text: String,
}

impl Event for NoteMade {
    const NAME: &'static str = "note.made";
}

pub(super) fn note_tool() -> Tool<Ledger> {
    let note = async |emitter: Emitter, Json(made): Json<NoteMade>| -> Result<(), Error> {
        emitter.emit(&made).await
    };
    Tool::new("note", "Emit the event `note.made`.", note)
}

pub(super) fn events() -> Result<Events, Failure> {
    let matches = |which: &Which, made: &DepositMade| {
        (which.account.as_ref()).is_none_or(|account| account.0 == made.account.0)
    };
    let mut limits = EventLimits::default();
    if let Some(ms) = variable("EVENT_RETENTION_MS") {
        limits = limits.retention(Duration::from_millis(ms.parse()?));
    }
    if let Some(count) = variable("EVENT_BACKLOG") {
        limits = limits.backlog(count.parse()?);
    }
    let events = Events::new()
        .event(EventType::filtered("A deposit has been made.", matches).to_tenant())
        .event(EventType::<NoteMade>::new("The caller has made a note."))
        .limits(limits);
    Ok(match variable("ALLOW_LOOPBACK").as_deref() {
        Some("1") => events.allow_loopback_webhooks(),
        _ => events,
    })
}
