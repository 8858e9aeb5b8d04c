//! Routes for a company's administrators. Only the middleware keeps others out.

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use sqlx::SqlitePool;

use super::error::Problem;
use super::tickets::Ticket;
use super::users::{Row, User};

pub(super) async fn administrators_only(
    Extension(user): Extension<User>,
    request: Request,
    next: Next,
) -> Response {
    if !user.is_admin {
        return (StatusCode::FORBIDDEN, "Only an administrator may do this.").into_response();
    }
    next.run(request).await
}

/// Delete a ticket, with its comments and attachments.
#[utoipa::path(delete, path = "/tickets/{id}", tag = "admin", params(("id" = i64, Path)),
    responses((status = NO_CONTENT)))]
pub(super) async fn delete_ticket(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
) -> Result<StatusCode, Problem> {
    Ticket::find(&db, &user, id).await?;
    let delete = sqlx::query("DELETE FROM tickets WHERE id = ?");
    delete.bind(id).execute(&db).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List your company's users.
#[utoipa::path(get, path = "/users", tag = "admin", responses((status = OK, body = [User])))]
pub(super) async fn list_users(
    user: User,
    State(db): State<SqlitePool>,
) -> Result<Json<Vec<User>>, Problem> {
    let select = "SELECT id, name, company, is_admin FROM users WHERE company = ? ORDER BY name";
    let rows: Vec<Row> = sqlx::query_as(select)
        .bind(user.company)
        .fetch_all(&db)
        .await?;
    Ok(Json(rows.into_iter().map(User::from).collect()))
}
