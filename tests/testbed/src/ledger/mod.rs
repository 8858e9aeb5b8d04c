//! The store, the accounts that live in its database, and the tools that keep state.

mod accounts;
mod database;
mod definitions;
mod deposits;
mod events;
pub(crate) mod floor;
mod jobs;
mod quotes;
mod steps;
mod updates;

use mcp_axum::store::MemoryStore;
use mcp_axum::toolset::Resolver;
use mcp_axum::{McpBuilder, McpRouter};
use mcp_axum_signin::SignIn;
use mcp_axum_sqlx::{PgStore, SqliteStore};

pub(crate) use self::accounts::Ledger;
pub(crate) use self::database::connect;
use crate::Failure;
use crate::settings::variable;

pub(crate) async fn open(
    builder: McpBuilder,
    url: Option<&str>,
    sign_in: Option<&SignIn>,
) -> Result<(McpBuilder, McpRouter, Resolver), Failure> {
    let ledger = database::connect(url)
        .await
        .map_err(|error| format!("TESTBED_STORE: {error}"))?;
    let builder = match &ledger {
        Ledger::Memory(_) => builder.store(MemoryStore::new()),
        Ledger::Sqlite(pool) => builder.store(SqliteStore::new(pool.clone()).await?),
        Ledger::Postgres(pool) => {
            let store = PgStore::new(pool.clone()).await?;
            builder.store(match variable("STORE_DIRECT") {
                Some(url) => store.listen_on(url.parse()?),
                None => store,
            })
        }
    };
    let defined = definitions::InMemory::default();
    let resolver = definitions::resolver(ledger.clone(), defined.clone());
    let router = deposits::router()
        .merge(definitions::router(defined))
        .tool(events::note_tool())
        .merge(quotes::router())
        .merge(jobs::router())
        .merge(steps::router())
        .merge(updates::router());
    let (builder, router) = match sign_in {
        Some(sign_in) => (
            builder.approvals(sign_in.approvals()),
            router.tool(deposits::approved(&ledger)),
        ),
        None => (builder, router),
    };
    Ok((
        builder.events(events::events()?),
        router.with_state(ledger),
        resolver,
    ))
}
