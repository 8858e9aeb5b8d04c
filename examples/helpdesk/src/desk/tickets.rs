use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use serde::{Deserialize, Deserializer, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row, SqlitePool};
use utoipa::{IntoParams, ToSchema};

use super::error::Problem;
use super::users::User;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Open,
    Closed,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Ticket {
    id: i64,
    title: String,
    author: String,
    assignee: Option<String>,
    status: Status,
}

impl FromRow<'_, SqliteRow> for Ticket {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        let is_closed: bool = row.try_get("is_closed")?;
        Ok(Self {
            id: row.try_get("id")?,
            title: row.try_get("title")?,
            author: row.try_get("author")?,
            assignee: row.try_get("assignee")?,
            status: if is_closed {
                Status::Closed
            } else {
                Status::Open
            },
        })
    }
}

impl Ticket {
    /// Another company's ticket gets the error of one that does not exist.
    pub(super) async fn find(db: &SqlitePool, user: &User, id: i64) -> Result<Self, Problem> {
        let query = sqlx::query_as("SELECT * FROM tickets WHERE id = ? AND company = ?");
        let found = query.bind(id).bind(&user.company).fetch_optional(db);
        found.await?.ok_or_else(|| Problem::not_found("ticket"))
    }
}

#[derive(Deserialize, IntoParams)]
pub(super) struct Search {
    /// Only tickets with this status.
    status: Option<Status>,
    /// Only tickets with this text in their title.
    title: Option<String>,
    /// Only tickets with a higher id, to get the next page.
    after: Option<i64>,
}

/// List your company's tickets, 100 at a time.
#[utoipa::path(get, path = "/tickets", tag = "tickets", params(Search),
    responses((status = OK, body = [Ticket])))]
pub(super) async fn list_tickets(
    user: User,
    State(db): State<SqlitePool>,
    Query(search): Query<Search>,
) -> Result<Json<Vec<Ticket>>, Problem> {
    let select = "SELECT * FROM tickets WHERE company = ? AND id > ?
                  AND is_closed = coalesce(?, is_closed) AND instr(lower(title), lower(?))
                  ORDER BY id LIMIT 100";
    let query = sqlx::query_as(select)
        .bind(user.company)
        .bind(search.after.unwrap_or(0))
        .bind(search.status.map(|status| status == Status::Closed))
        .bind(search.title.unwrap_or_default());
    Ok(Json(query.fetch_all(&db).await?))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct NewTicket {
    /// What is wrong, in one line.
    title: String,
}

/// Open a ticket.
#[utoipa::path(post, path = "/tickets", tag = "tickets",
    responses((status = CREATED, body = Ticket)))]
pub(super) async fn create_ticket(
    user: User,
    State(db): State<SqlitePool>,
    Json(new): Json<NewTicket>,
) -> Result<impl IntoResponse, Problem> {
    check_title(&new.title)?;
    let insert = "INSERT INTO tickets (company, author, title) VALUES (?, ?, ?)";
    let query = sqlx::query(insert).bind(&user.company).bind(&user.name);
    let id = query
        .bind(new.title)
        .execute(&db)
        .await?
        .last_insert_rowid();
    let ticket = Ticket::find(&db, &user, id).await?;
    let location = [(LOCATION, format!("/tickets/{id}"))];
    Ok((StatusCode::CREATED, location, Json(ticket)))
}

fn check_title(title: &str) -> Result<(), Problem> {
    if title.trim().is_empty() {
        return Err(Problem::invalid("A ticket needs a title."));
    }
    Ok(())
}

/// Read a ticket.
#[utoipa::path(get, path = "/tickets/{id}", tag = "tickets", params(("id" = i64, Path)),
    responses((status = OK, body = Ticket)))]
pub(super) async fn get_ticket(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
) -> Result<Json<Ticket>, Problem> {
    Ticket::find(&db, &user, id).await.map(Json)
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Change {
    title: Option<String>,
    /// Who works on it. Null takes the assignee away.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>)]
    assignee: Option<Option<String>>,
}

/// Tells a `null` from a field that is absent.
fn given<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

/// Change a ticket's title or assignee.
#[utoipa::path(patch, path = "/tickets/{id}", tag = "tickets", params(("id" = i64, Path)),
    responses((status = OK, body = Ticket)))]
pub(super) async fn update_ticket(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
    Json(change): Json<Change>,
) -> Result<Json<Ticket>, Problem> {
    change.title.as_deref().map(check_title).transpose()?;
    let update = "UPDATE tickets SET title = coalesce(?, title), assignee = iif(?, ?, assignee)
                  WHERE id = ? AND company = ?";
    sqlx::query(update)
        .bind(change.title)
        .bind(change.assignee.is_some())
        .bind(change.assignee.flatten())
        .bind(id)
        .bind(&user.company)
        .execute(&db)
        .await?;
    Ticket::find(&db, &user, id).await.map(Json)
}

/// Close a ticket.
#[utoipa::path(post, path = "/tickets/{id}/close", tag = "tickets", params(("id" = i64, Path)),
    responses((status = NO_CONTENT), (status = CONFLICT)))]
pub(super) async fn close_ticket(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
) -> Result<impl IntoResponse, Problem> {
    Ticket::find(&db, &user, id).await?;
    let close = sqlx::query("UPDATE tickets SET is_closed = 1 WHERE id = ? AND NOT is_closed");
    if close.bind(id).execute(&db).await?.rows_affected() == 0 {
        let why = "The ticket is closed already.".to_owned();
        return Err(Problem(StatusCode::CONFLICT, why));
    }
    Ok(StatusCode::NO_CONTENT)
}
