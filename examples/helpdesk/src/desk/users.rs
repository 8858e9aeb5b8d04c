//! Who is calling: a program by its API key, or a browser by its session cookie.

use axum::Json;
use axum::extract::{FromRequestParts, Request};
use axum::http::header::COOKIE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use serde::Serialize;
use sqlx::SqlitePool;
use utoipa::ToSchema;

use super::error::Problem;
use super::secret;

/// The company of those who run the helpdesk.
pub(super) const STAFF: &str = "helpdesk";

/// Extracts the caller, or answers 401.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct User {
    pub id: i64,
    pub name: String,
    pub company: String,
    pub is_admin: bool,
}

pub(super) type Row = (i64, String, String, bool);

impl From<Row> for User {
    fn from((id, name, company, is_admin): Row) -> Self {
        Self {
            id,
            name,
            company,
            is_admin,
        }
    }
}

impl User {
    /// Whether the user runs the helpdesk, and is no customer.
    pub fn is_staff(&self) -> bool {
        self.company == STAFF
    }

    /// Finds a user by id.
    pub async fn with_id(db: &SqlitePool, id: &str) -> sqlx::Result<Option<Self>> {
        let query = "SELECT id, name, company, is_admin FROM users WHERE id = ?";
        Self::find(db, query, id).await
    }

    async fn find(db: &SqlitePool, query: &'static str, key: &str) -> sqlx::Result<Option<Self>> {
        let row: Option<Row> = sqlx::query_as(query).bind(key).fetch_optional(db).await?;
        Ok(row.map(Self::from))
    }
}

const BY_KEY: &str = "SELECT id, name, company, is_admin FROM users WHERE api_key_hash = ?";
const BY_SESSION: &str = "SELECT id, name, company, is_admin FROM users JOIN sessions ON user = id
                          WHERE id_hash = ? AND expires_at > unixepoch()";

impl FromRequestParts<SqlitePool> for User {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, db: &SqlitePool) -> Result<Self, Problem> {
        let found = if let Some(known) = parts.extensions.get::<Self>() {
            Some(known.clone())
        } else if let Some(key) = parts.headers.get("x-api-key") {
            Self::find(db, BY_KEY, &secret::hash(key)).await?
        } else if let Some(session) = session_id(&parts.headers) {
            Self::find(db, BY_SESSION, &secret::hash(session)).await?
        } else {
            None
        };
        let how = "Log in at /login, or send an X-Api-Key header.";
        found.ok_or_else(|| Problem(StatusCode::UNAUTHORIZED, how.to_owned()))
    }
}

pub(super) fn session_id(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(COOKIE).iter();
    lines
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(';'))
        .find_map(|cookie| cookie.trim().strip_prefix("session="))
}

/// Refuses strangers, and saves the handlers from looking the user up again.
pub(super) async fn signed_in(user: User, mut request: Request, next: Next) -> Response {
    request.extensions_mut().insert(user);
    next.run(request).await
}

/// Say who is logged in.
#[utoipa::path(get, path = "/me", tag = "users", responses((status = OK, body = User)))]
pub(super) async fn whoami(user: User) -> Json<User> {
    Json(user)
}
