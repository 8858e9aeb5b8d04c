//! An order, whom it belongs to, and the handlers that read it.

use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequest, Path, Request, State};
use axum::{Json, RequestExt};
use mcp_axum::auth::Owned;
use mcp_axum::{FromArguments, Notifier, Principal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row, SqliteConnection, SqliteExecutor, SqlitePool};

use crate::caller::Caller;
use crate::error::AppError;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Order {
    pub(crate) id: i64,
    pub(crate) tenant: String,
    pub(crate) item: String,
    pub(crate) quantity: i64,
    pub(crate) unit_cents: i64,
    pub(crate) shipping_cents: i64,
    /// `open`, `shipped` or `cancelled`.
    pub(crate) status: String,
    /// Rises with each change.
    pub(crate) version: i64,
}

impl Owned for Order {
    const NOUN: &'static str = "order";

    fn belongs_to(&self, who: &Principal) -> bool {
        who.tenant() == Some(&self.tenant)
    }
}

impl Order {
    /// Another tenant's order gets the very error of one that does not exist.
    pub(crate) async fn find(
        db: impl SqliteExecutor<'_>,
        caller: &Caller,
        id: i64,
    ) -> Result<Self, AppError> {
        let query = sqlx::query_as("SELECT * FROM orders WHERE id = ?").bind(id);
        Ok(caller.principal.own(query.fetch_optional(db).await?)?)
    }

    pub(crate) fn still_open(self) -> Result<Self, AppError> {
        match self.status {
            ref status if status == "open" => Ok(self),
            status => Err(AppError::NotOpen { status }),
        }
    }

    /// Writes the next version. Subscribers hear of it once the transaction commits.
    pub(crate) async fn save(
        &mut self,
        tx: &mut SqliteConnection,
        notifier: &Notifier,
    ) -> Result<(), AppError> {
        self.version += 1;
        let update = "UPDATE orders SET quantity = ?, shipping_cents = ?, status = ?, version = ?
                      WHERE id = ?";
        sqlx::query(update)
            .bind(self.quantity)
            .bind(self.shipping_cents)
            .bind(&self.status)
            .bind(self.version)
            .bind(self.id)
            .execute(tx)
            .await?;
        notifier.resource_updated(&format!("orders://{}", self.id))?;
        Ok(())
    }
}

impl FromRow<'_, SqliteRow> for Order {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            tenant: row.try_get("tenant")?,
            item: row.try_get("item")?,
            quantity: row.try_get("quantity")?,
            unit_cents: row.try_get("unit_cents")?,
            shipping_cents: row.try_get("shipping_cents")?,
            status: row.try_get("status")?,
            version: row.try_get("version")?,
        })
    }
}

// Comes from a route's path, a tool's arguments or a resource's URI, so one handler serves all.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct OrderId {
    /// The order's id.
    pub(crate) id: i64,
}

impl<S: Sync> FromRequest<S> for OrderId {
    type Rejection = PathRejection;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, PathRejection> {
        request.extract_parts().await.map(|Path(id)| id)
    }
}

impl FromArguments for OrderId {
    type Arguments = Self;

    fn from_arguments(id: Self) -> Result<Self, mcp_axum::Error> {
        Ok(id)
    }
}

pub(crate) async fn get(
    State(db): State<SqlitePool>,
    caller: Caller,
    OrderId { id }: OrderId,
) -> Result<Json<Order>, AppError> {
    Ok(Json(Order::find(&db, &caller, id).await?))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Orders {
    orders: Vec<Order>,
}

pub(crate) async fn list(
    State(db): State<SqlitePool>,
    caller: Caller,
) -> Result<Json<Orders>, AppError> {
    let orders = sqlx::query_as("SELECT * FROM orders WHERE tenant = ? ORDER BY id DESC LIMIT 100")
        .bind(&caller.tenant)
        .fetch_all(&db)
        .await?;
    Ok(Json(Orders { orders }))
}
