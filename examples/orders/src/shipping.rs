//! A workflow of two calls, with its state in handles that the model carries but cannot alter.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use mcp_axum::{Handle, Handles, Notifier};
use mcp_axum_events::{Emitter, Event};
use mcp_axum_sqlx::Tx;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::Sqlite;

use crate::AppState;
use crate::caller::Caller;
use crate::error::AppError;
use crate::order::{Order, OrderId};

/// Sealed, so nothing is stored, and bound to one version of one order.
#[derive(Serialize, Deserialize)]
struct Quote {
    cents: i64,
}

impl Handle for Quote {
    const PURPOSE: &'static str = "quote";
    const LIFETIME: Duration = Duration::from_mins(10);
}

/// Stored, because it must work only once.
#[derive(Serialize, Deserialize)]
pub(crate) struct Voucher {
    pub(crate) percent_off: i64,
}

impl Handle for Voucher {
    const PURPOSE: &'static str = "voucher";
    const LIFETIME: Duration = Duration::from_hours(30 * 24);
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Offer {
    shipping_cents: i64,
    /// Good for 10 minutes, unless the order changes.
    quote: String,
}

pub(crate) async fn quote(
    State(app): State<AppState>,
    caller: Caller,
    handles: Handles,
    OrderId { id }: OrderId,
) -> Result<Json<Offer>, AppError> {
    let order = Order::find(&app.db, &caller, id).await?.still_open()?;
    let cents = app.carrier.price(&caller.tenant, order.quantity)?;
    let handles = handles.for_resource(order.id, order.version);
    Ok(Json(Offer {
        shipping_cents: cents,
        quote: handles.seal(&Quote { cents })?,
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct NewShipment {
    /// The order's id.
    id: i64,
    /// The quote that `quote_shipping` gave for this order.
    quote: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Shipment {
    order: Order,
    /// Takes 10% off one order in the next 30 days.
    voucher: String,
}

/// It says only what happened. A client that wants more calls `get_order`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "An order that has been shipped.")]
pub(crate) struct Shipped {
    /// The order's id.
    id: i64,
    shipping_cents: i64,
}

impl Event for Shipped {
    const NAME: &'static str = "order.shipped";
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct WhichOrder {
    /// Only this order.
    id: Option<i64>,
}

impl WhichOrder {
    pub(crate) fn matches(&self, shipped: &Shipped) -> bool {
        self.id.is_none_or(|id| id == shipped.id)
    }
}

pub(crate) async fn ship(
    caller: Caller,
    handles: Handles,
    notifier: Notifier,
    emitter: Emitter,
    mut tx: Tx<Sqlite>,
    Json(NewShipment { id, quote }): Json<NewShipment>,
) -> Result<Json<Shipment>, AppError> {
    let mut order = Order::find(&mut *tx, &caller, id).await?.still_open()?;
    let Quote { cents } = handles.for_resource(order.id, order.version).open(&quote)?;
    order.shipping_cents = cents;
    order.status = "shipped".to_owned();
    order.save(&mut tx, &notifier).await?;
    emitter
        .emit(&Shipped {
            id,
            shipping_cents: cents,
        })
        .await?;
    let voucher = handles.store(&Voucher { percent_off: 10 }).await?;
    Ok(Json(Shipment { order, voucher }))
}
