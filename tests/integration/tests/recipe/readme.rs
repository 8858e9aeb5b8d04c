use axum::middleware::{Next, from_fn};
use axum::{BoxError, Router, extract::Request, response::Response};
use mcp_axum::{Error, Mcp, Principal};
use mcp_axum_legacy::Legacy;
use mcp_axum_openapi::Routes;
use mcp_axum_signin::{SignIn, User};
use mcp_axum_sqlx::SqliteStore;
use sqlx::SqlitePool;
use tower_sessions::{Session, SessionManagerLayer, SessionStore};

async fn with_mcp(
    api: Router, // with its state and its login check, but not yet its session layer
    sessions: SessionManagerLayer<impl SessionStore + Clone>,
    document: &str,
    origin: &str, // https://help.example.com, or http://127.0.0.1:3000
    db: SqlitePool,
) -> Result<Router, BoxError> {
    let sign_in = SignIn::builder(origin)
        .user(async |session: Session| session.get::<String>("user_id").await.ok()?)
        .login_page("/login") // it must go on to the path in `?next=`
        .scope("read", "Read your tickets")
        .step_up_scope("write", "Change your tickets")
        .store(SqliteStore::new(db.clone()).await?)
        .on_refresh(move |user| still_exists(db.clone(), user))
        .build()
        .await?;
    let app = api.clone().layer(from_fn(as_caller)).layer(sessions.clone());
    let tools = Routes::new(app, document)?
        .tag("tickets")
        .each(|route, tool| tool.scope(if route.method().is_safe() { "read" } else { "write" }));
    let mcp = Mcp::builder("helpdesk", "1.0.0").auth(sign_in.verifier());
    let mcp = mcp.legacy(Legacy::v2025()).build(tools.build()?)?;
    Ok(api.merge(sign_in.router()).layer(sessions).merge(mcp.router()))
}

/// Logs a tool's caller in for one request, in a session that is never saved.
async fn as_caller(who: Principal, session: Session, req: Request, next: Next) -> Result<Response, Error> {
    session.insert("user_id", who.subject()).await.map_err(Error::internal)?;
    let response = next.run(req).await;
    session.clear().await;
    Ok(response)
}

/// Ends a deleted user's grants. An id must never pass to another user.
async fn still_exists(db: SqlitePool, user: User) -> Result<Option<User>, Error> {
    let row = sqlx::query("SELECT 1 FROM users WHERE id = ?").bind(user.subject()).fetch_optional(&db);
    Ok(row.await.map_err(Error::internal)?.map(|_| user))
}
