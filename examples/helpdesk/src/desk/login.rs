//! The login page, which starts a session and then goes to `?next=`.

use axum::Form;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde::Deserialize;
use sqlx::SqlitePool;

use super::error::Problem;
use super::secret;

const SESSION_SECONDS: u32 = 8 * 3600;

/// With no `action`, the form is posted to the page's own URL, which keeps `next`.
const PAGE: &str = r#"<!doctype html>
<html lang="en">
<title>Log in to the helpdesk</title>
<h1>Log in to the helpdesk</h1>
<form method="post">
  <p><label>Name <input name="name" autocomplete="username" required></label>
  <p><label>Password <input name="password" type="password" required></label>
  <p><button>Log in</button>
</form>
"#;

pub(super) async fn page() -> Html<&'static str> {
    Html(PAGE)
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
        let page = format!(r#"{PAGE}<p role="alert">The name or the password is wrong."#);
        return Ok((StatusCode::UNAUTHORIZED, Html(page)).into_response());
    }
    let cookie = format!("session={session}; Path=/; HttpOnly; SameSite=Lax");
    let next = next.filter(|next| is_on_this_site(next));
    let onward = Redirect::to(next.as_deref().unwrap_or("/me"));
    Ok(([(SET_COOKIE, cookie)], onward).into_response())
}

/// Browsers take `//host` and `/\host` for another site.
fn is_on_this_site(target: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_graphic() && c != '\\';
    target.starts_with('/') && !target.starts_with("//") && target.chars().all(is_plain)
}
