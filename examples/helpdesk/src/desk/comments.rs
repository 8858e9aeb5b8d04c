use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Form, Json};
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;
use utoipa::ToSchema;

use super::error::Problem;
use super::tickets::Ticket;
use super::users::User;

#[derive(Serialize, ToSchema)]
pub(super) struct Comment {
    author: String,
    text: String,
}

/// List a ticket's comments, oldest first.
#[utoipa::path(get, path = "/tickets/{id}/comments", tag = "comments", params(("id" = i64, Path)),
    responses((status = OK, body = [Comment])))]
pub(super) async fn list_comments(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
) -> Result<Json<Vec<Comment>>, Problem> {
    Ticket::find(&db, &user, id).await?;
    let query = sqlx::query_as("SELECT author, text FROM comments WHERE ticket = ? ORDER BY id");
    let rows = query.bind(id).fetch_all(&db).await?;
    let comment = |(author, text)| Comment { author, text };
    Ok(Json(rows.into_iter().map(comment).collect()))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct NewComment {
    text: String,
}

/// Comment on a ticket.
#[utoipa::path(post, path = "/tickets/{id}/comments", tag = "comments", params(("id" = i64, Path)),
    request_body(content = NewComment, content_type = "application/x-www-form-urlencoded"),
    responses((status = CREATED, body = Comment)))]
pub(super) async fn add_comment(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
    Form(NewComment { text }): Form<NewComment>,
) -> Result<impl IntoResponse, Problem> {
    Ticket::find(&db, &user, id).await?;
    let insert = sqlx::query("INSERT INTO comments (ticket, author, text) VALUES (?, ?, ?)");
    insert
        .bind(id)
        .bind(&user.name)
        .bind(&text)
        .execute(&db)
        .await?;
    let author = user.name;
    Ok((StatusCode::CREATED, Json(Comment { author, text })))
}
