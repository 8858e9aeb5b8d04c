//! The login and the logout, each of which then goes to `?next=`.

use axum::Form;
use axum::extract::{Query, State};
use axum::http::header::{SET_COOKIE, X_FRAME_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde::Deserialize;
use sqlx::SqlitePool;

use super::error::Problem;
use super::secret;
use super::users::{User, session_id};

const SESSION_SECONDS: u32 = 8 * 3600;

const LOGGED_IN: &str = r#"<p role="status">You are logged in.
    <a href="/oauth/apps">Connected apps</a> · <a href="/logout">Log out</a>"#;
const REFUSED: &str = r#"<p role="alert">The name or the password is wrong."#;

fn page_with(note: &str) -> impl IntoResponse + use<> {
    let page = include_str!("login.html").replace("<!-- note -->", note);
    ([(X_FRAME_OPTIONS, "DENY")], Html(page))
}

pub(super) async fn page(user: Result<User, Problem>) -> impl IntoResponse {
    page_with(if user.is_ok() { LOGGED_IN } else { "" })
}

#[derive(Deserialize)]
pub(super) struct Credentials {
    name: String,
    password: String,
}

#[derive(Deserialize)]
pub(super) struct Onward {
    next: Option<String>,
}

pub(super) async fn submit(
    State(db): State<SqlitePool>,
    Query(Onward { next }): Query<Onward>,
    Form(given): Form<Credentials>,
) -> Result<Response, Problem> {
    let session = secret::new();
    let start = "INSERT INTO sessions
                 SELECT ?, id, unixepoch() + ? FROM users WHERE name = ? AND password_hash = ?";
    let started = sqlx::query(start)
        .bind(secret::hash(&session))
        .bind(SESSION_SECONDS)
        .bind(given.name)
        .bind(secret::hash(given.password))
        .execute(&db)
        .await?;
    if started.rows_affected() == 0 {
        return Ok((StatusCode::UNAUTHORIZED, page_with(REFUSED)).into_response());
    }
    let cookie = format!("session={session}; Path=/; HttpOnly; SameSite=Lax");
    let next = next.filter(|next| is_on_this_site(next));
    let onward = Redirect::to(next.as_deref().unwrap_or("/me"));
    Ok(([(SET_COOKIE, cookie)], onward).into_response())
}

pub(super) async fn log_out(
    State(db): State<SqlitePool>,
    Query(Onward { next }): Query<Onward>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    // Another site's link leads only to the page that offers it.
    if headers
        .get("sec-fetch-site")
        .is_some_and(|site| site == "cross-site" || site == "same-site")
    {
        return Ok(Redirect::to("/login").into_response());
    }
    sqlx::query("DELETE FROM sessions WHERE id_hash = ?")
        .bind(secret::hash(session_id(&headers).unwrap_or_default()))
        .execute(&db)
        .await?;
    let next = next.filter(|next| is_on_this_site(next));
    let onward = Redirect::to(next.as_deref().unwrap_or("/login"));
    Ok(([(SET_COOKIE, "session=; Path=/; Max-Age=0")], onward).into_response())
}

/// Browsers take `//host` and `/\host` for another site.
fn is_on_this_site(target: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_graphic() && c != '\\';
    target.starts_with('/') && !target.starts_with("//") && target.chars().all(is_plain)
}
