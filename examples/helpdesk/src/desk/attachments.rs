use axum::Json;
use axum::extract::{Multipart, Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use serde::Serialize;
use sqlx::SqlitePool;
use utoipa::ToSchema;

use super::error::Problem;
use super::tickets::Ticket;
use super::users::User;

#[derive(Serialize, ToSchema)]
pub(super) struct Attachment {
    name: String,
    bytes: usize,
}

/// List the names of a ticket's attachments.
#[utoipa::path(get, path = "/tickets/{id}/attachments", tag = "attachments",
    params(("id" = i64, Path)), responses((status = OK, body = [String])))]
pub(super) async fn list_attachments(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
) -> Result<Json<Vec<String>>, Problem> {
    Ticket::find(&db, &user, id).await?;
    let query = sqlx::query_scalar("SELECT name FROM attachments WHERE ticket = ? ORDER BY name");
    Ok(Json(query.bind(id).fetch_all(&db).await?))
}

#[derive(Default, ToSchema)]
struct Upload {
    /// Such as `screenshot.png`.
    name: String,
    #[schema(value_type = String, format = Binary)]
    file: Vec<u8>,
}

impl Upload {
    async fn read(mut form: Multipart) -> Result<Self, Problem> {
        let mut upload = Self::default();
        while let Some(field) = form.next_field().await? {
            match field.name() {
                Some("name") => upload.name = field.text().await?,
                Some("file") => upload.file = field.bytes().await?.into(),
                _ => {}
            }
        }
        if upload.name.is_empty() || upload.file.is_empty() {
            return Err(Problem::invalid("An attachment needs a name and a file."));
        }
        Ok(upload)
    }
}

/// Attach a file to a ticket, in place of any with the same name.
#[utoipa::path(post, path = "/tickets/{id}/attachments", tag = "attachments",
    operation_id = "upload_attachment", params(("id" = i64, Path)),
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = CREATED, body = Attachment)))]
pub(super) async fn upload(
    user: User,
    State(db): State<SqlitePool>,
    Path(id): Path<i64>,
    form: Multipart,
) -> Result<impl IntoResponse, Problem> {
    Ticket::find(&db, &user, id).await?;
    let Upload { name, file } = Upload::read(form).await?;
    let insert = sqlx::query("INSERT OR REPLACE INTO attachments VALUES (?, ?, ?)");
    insert.bind(id).bind(&name).bind(&file).execute(&db).await?;
    let bytes = file.len();
    Ok((StatusCode::CREATED, Json(Attachment { name, bytes })))
}

/// Download an attachment.
#[utoipa::path(get, path = "/tickets/{id}/attachments/{name}", tag = "attachments",
    operation_id = "download_attachment", params(("id" = i64, Path), ("name" = String, Path)),
    responses((status = OK, content_type = "application/octet-stream")))]
pub(super) async fn download(
    user: User,
    State(db): State<SqlitePool>,
    Path((id, name)): Path<(i64, String)>,
) -> Result<impl IntoResponse, Problem> {
    Ticket::find(&db, &user, id).await?;
    let query = sqlx::query_scalar("SELECT content FROM attachments WHERE ticket = ? AND name = ?");
    let content: Option<Vec<u8>> = query.bind(id).bind(&name).fetch_optional(&db).await?;
    let content = content.ok_or_else(|| Problem::not_found("attachment"))?;
    // A short list, so that no upload is ever served as a page of this site.
    let media_type = match name.rsplit('.').next() {
        Some("png") => "image/png",
        Some("pdf") => "application/pdf",
        Some("txt" | "log") => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    };
    let headers = [
        (CONTENT_TYPE, media_type),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, content))
}
