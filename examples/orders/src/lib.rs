//! A multi-tenant orders service whose REST routes and MCP tools share their handlers, state,
//! error type and authentication.

mod caller;
mod carrier;
mod database;
mod error;
mod export;
mod order;
mod ordering;
mod shipping;

use axum::extract::FromRef;
use axum::routing::{get, post};
use axum::{Extension, Router};
use mcp_axum::{Mcp, McpRouter, Resource, SealingKey, Tool};
use mcp_axum_events::{EventType, Events};
use mcp_axum_legacy::Legacy;
use mcp_axum_oauth::{Issuer, OAuth};
use mcp_axum_sqlx::SqliteStore;
use sqlx::SqlitePool;

use crate::carrier::Carrier;
pub use crate::database::{open_database, seed};

/// The scope for looking at orders.
pub const READ: &str = "orders:read";
/// The scope for changing them. It implies [`READ`].
pub const WRITE: &str = "orders:write";

/// Why the service could not start.
pub type StartError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
struct AppState {
    db: SqlitePool,
    carrier: Carrier,
}

impl FromRef<AppState> for SqlitePool {
    fn from_ref(state: &AppState) -> Self {
        state.db.clone()
    }
}

/// The whole app, and its MCP endpoint. `url` is where clients reach that endpoint.
pub async fn app(
    db: SqlitePool,
    url: &str,
    issuer: Issuer,
    sealing_key: Option<SealingKey>,
) -> Result<(Router, Mcp), StartError> {
    // Clients ask for READ at first, and step up to WRITE when a tool's 403 tells them to.
    let oauth = OAuth::builder(url)
        .issuer(issuer)
        .scopes([READ])
        .implies(WRITE, [READ]);
    let mut builder = Mcp::builder("orders", "1.0.0")
        .instructions("Amounts are in cents. To ship an order, first get a quote for it.")
        .auth(oauth.build().await?)
        // Many clients still speak a revision of 2025. The same handlers serve them.
        .legacy(Legacy::v2025())
        .events(events())
        .store(SqliteStore::new(db.clone()).await?);
    if let Some(key) = sealing_key {
        builder = builder.sealing_key(key);
    }

    let carrier = Carrier::new();
    let state = AppState { db, carrier };
    let mcp = builder.build(tools().with_state(state.clone()))?;
    let app = rest(&mcp)
        .with_state(state)
        .merge(mcp.router())
        // Adds something only when a proxy serves the endpoint under a prefix.
        .merge(mcp.metadata_router());
    Ok((app, mcp))
}

fn tools() -> McpRouter<AppState> {
    let list = Tool::new("list_orders", "List the 100 newest orders.", order::list);
    let get = Tool::new("get_order", "Look up one order.", order::get);
    let create = Tool::new("create_order", "Place an order.", ordering::create);
    let change = Tool::new("change_order", "Set an order's quantity.", ordering::change);
    let cancel = Tool::new(
        "cancel_order",
        "Ask the user, then cancel.",
        ordering::cancel,
    );
    let quote = Tool::new(
        "quote_shipping",
        "Price an order's delivery.",
        shipping::quote,
    );
    let ship = Tool::new("ship_order", "Ship an order as quoted.", shipping::ship);
    let export = Tool::new("export_orders", "Export all orders as CSV.", export::csv);

    // All that these two do goes through `Tx`, so they can be rolled back.
    let planned = |tool: Tool<AppState>| tool.idempotent().with_preview().in_plans();

    McpRouter::new()
        .tool(list.scope(READ).read_only())
        .tool(get.scope(READ).read_only())
        .tool(planned(create.scope(WRITE).destructive(false)))
        .tool(planned(change.scope(WRITE)))
        .tool(cancel.scope(WRITE).idempotent())
        .tool(quote.scope(READ).read_only())
        .tool(ship.scope(WRITE).idempotent())
        .tool(export.scope(READ).read_only().resumable())
        .tool(Tool::plan("run_plan").scope(WRITE))
        .tool(Tool::idempotency_status("call_status"))
        .resource(
            Resource::new("orders://{id}", "order", order::get)
                .description("One order. Subscribe to hear when it changes.")
                .mime_type("application/json")
                .scope(READ),
        )
}

fn events() -> Events {
    let shipped = EventType::filtered("An order has been shipped.", shipping::WhichOrder::matches);
    Events::new().event(shipped.to_tenant().scope(READ))
}

fn rest(mcp: &Mcp) -> Router<AppState> {
    let reads = Router::new()
        .route("/orders", get(order::list))
        .route("/orders/{id}", get(order::get))
        .route("/orders/{id}/quote", get(shipping::quote))
        // Lets these routes extract `Handles`.
        .route_layer(Extension(mcp.clone()))
        .route_layer(mcp.bearer_layer().scope(READ));
    let writes = Router::new()
        .route("/orders", post(ordering::create))
        .route("/shipments", post(shipping::ship))
        .route_layer(mcp.idempotency_layer().transactional())
        .route_layer(mcp.bearer_layer().scope(WRITE));
    reads.merge(writes)
}
