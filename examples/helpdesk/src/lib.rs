//! An app that was written with no thought of MCP, in [`desk`], and the lines that expose it.

pub mod desk;

use axum::http::request::Parts;
use axum::{BoxError, Router};
use mcp_axum::route::App;
use mcp_axum::{Error, Mcp, Principal};
use mcp_axum_legacy::Legacy;
use mcp_axum_openapi::Routes;
use mcp_axum_signin::SignIn;
use mcp_axum_sqlx::SqliteStore;
use sqlx::SqlitePool;

use crate::desk::User;

/// The helpdesk at `origin`, with each route of its API as a tool at `/mcp`.
pub async fn app(db: SqlitePool, origin: &str) -> Result<(Router, Mcp), BoxError> {
    let (site, document) = desk::site(db.clone());

    let sign_in = SignIn::builder(origin).store(SqliteStore::new(db.clone()).await?);
    let sign_in = sign_in.user_with_state(db.clone(), async |user: User| user.name);
    let users = db.clone();
    let sign_in = sign_in.on_refresh(move |user| still_exists(users.clone(), user));
    let sign_in = sign_in.login_page("/login").build().await?;

    let issuer = sign_in.issuer().to_owned();
    let login = move |user: User| async { Principal::builder(issuer, user.name).build() };
    let mcp = Mcp::builder("helpdesk", "1.0.0")
        .login_with_state(db.clone(), login)
        .auth(sign_in.verifier())
        .legacy(Legacy::v2025());
    let app = App::new(site.clone()).act_as(move |who, req| as_user(db.clone(), who, req));
    let tools = Routes::new(app, &document)?.all();
    let mcp = mcp.build(tools.build()?)?;
    Ok((site.merge(sign_in.router()).merge(mcp.router()), mcp))
}

/// Ends the grants of a user who has been deleted.
async fn still_exists(
    db: SqlitePool,
    user: mcp_axum_signin::User,
) -> Result<Option<String>, Error> {
    let found = User::named(&db, user.subject()).await;
    Ok(found.map_err(Error::internal)?.map(|user| user.name))
}

/// The routes know nothing of tokens, so each call tells them who its user is now.
async fn as_user(db: SqlitePool, who: Principal, mut req: Parts) -> Result<Parts, Error> {
    let found = User::named(&db, who.subject()).await;
    let user = found.map_err(Error::internal)?;
    req.extensions.insert(user.ok_or(Error::not_found("user"))?);
    Ok(req)
}
