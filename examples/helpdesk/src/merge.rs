//! A write that a person previews and approves, alone or as a step of a plan.

use axum::Json;
use mcp_axum::{Error, Principal, Tool};
use mcp_axum_sqlx::Tx;
use serde_json::{Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Merge {
    /// The ticket that is closed.
    duplicate: i64,
    /// The ticket that gets its comments.
    into: i64,
}

pub(crate) fn tool() -> Tool {
    let about = "Move a duplicate ticket's comments to another ticket, and close it.";
    let tool = Tool::new("merge_tickets", about, merge).idempotent();
    tool.with_preview().in_plans().needs_approval()
}

async fn merge(
    who: Principal,
    mut tx: Tx<sqlx::Sqlite>,
    Json(it): Json<Merge>,
) -> Result<Json<Value>, Error> {
    let both = "SELECT count(*) FROM tickets JOIN users USING (company) WHERE users.id = ? AND tickets.id IN (?, ?)";
    let both = sqlx::query_scalar(both)
        .bind(who.subject())
        .bind(it.duplicate)
        .bind(it.into);
    let found: i64 = both.fetch_one(&mut *tx).await.map_err(Error::internal)?;
    if found != 2 {
        return Err(Error::invalid(
            "Name two different tickets of your company.",
        ));
    }
    let moving = sqlx::query("UPDATE comments SET ticket = ? WHERE ticket = ?")
        .bind(it.into)
        .bind(it.duplicate);
    let moved = moving.execute(&mut *tx).await.map_err(Error::internal)?;
    let close = sqlx::query_scalar("UPDATE tickets SET is_closed = 1 WHERE id = ? RETURNING title")
        .bind(it.duplicate);
    let title: String = close.fetch_one(&mut *tx).await.map_err(Error::internal)?;
    Ok(Json(
        json!({"closed": title, "comments_moved": moved.rows_affected()}),
    ))
}
