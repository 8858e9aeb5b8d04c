//! Long work, which goes on after a restart. A client that does not know tasks waits for it.

use axum::extract::State;
use mcp_axum::Progress;
use mcp_axum::task::Checkpoint;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

use crate::caller::Caller;
use crate::error::AppError;
use crate::order::Order;

const NEXT_PAGE: &str = "SELECT * FROM orders WHERE tenant = ? AND id > ? ORDER BY id LIMIT 500";

const HEADER: &str = "id,item,quantity,unit_cents,shipping_cents,status\n";
/// The orders that fit in a checkpoint.
const MOST: usize = 10_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Exported {
    last_id: i64,
    orders: usize,
    lines: String,
}

pub(crate) async fn csv(
    State(db): State<SqlitePool>,
    caller: Caller,
    progress: Progress,
    mut checkpoint: Checkpoint<Exported>,
) -> Result<String, AppError> {
    let mut done = checkpoint.last().cloned().unwrap_or_default();
    loop {
        let query = sqlx::query_as(NEXT_PAGE)
            .bind(&caller.tenant)
            .bind(done.last_id);
        let page: Vec<Order> = query.fetch_all(&db).await?;
        let Some(last) = page.last() else {
            return Ok(format!("{HEADER}{}", done.lines));
        };
        (done.last_id, done.orders) = (last.id, done.orders + page.len());
        done.lines.extend(page.iter().map(line));
        // A larger export would outgrow its checkpoint, and goes on from the last that fitted.
        if done.orders <= MOST {
            checkpoint.save(done.clone()).await?;
        }
        let message = format!("Exported {} orders", done.orders);
        progress
            .report_with(done.orders as f64, None, &message)
            .await;
    }
}

/// No field is a user's own text, so none needs quoting.
fn line(order: &Order) -> String {
    format!(
        "{},{},{},{},{},{}\n",
        order.id, order.item, order.quantity, order.unit_cents, order.shipping_cents, order.status
    )
}
