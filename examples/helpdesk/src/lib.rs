//! An app that was written with no thought of MCP, in [`desk`], and the lines that expose it.

pub mod desk;
mod merge;
mod tools;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::{BoxError, Router};
use mcp_axum::operations::ActivityLog;
use mcp_axum::route::App;
use mcp_axum::{Error, Mcp, Principal};
use mcp_axum_console::{Console, Operator};
use mcp_axum_legacy::Legacy;
use mcp_axum_signin::{SignIn, User as Account};
use mcp_axum_sqlx::SqliteStore;
use sqlx::SqlitePool;

use crate::desk::User;

const READ: &str = "helpdesk:read";
const WRITE: &str = "helpdesk:write";

/// The helpdesk at `origin`, with each route of its API as a tool at `/mcp`, and its staff's
/// console at `/console`.
pub async fn app(db: SqlitePool, origin: &str) -> Result<(Router, Mcp), BoxError> {
    let (site, document) = desk::site(db.clone());

    let (users, store) = (db.clone(), SqliteStore::new(db.clone()).await?);
    let sign_in = SignIn::builder(origin)
        .name("Helpdesk")
        .user_with_state(db.clone(), at_the_browser)
        .on_refresh(move |account| refresh(users.clone(), account))
        .login_page("/login")
        .logout_page("/logout")
        .scope(READ, "Read your company's tickets")
        .step_up_scope(WRITE, "Open, change and delete tickets")
        .store(store.clone())
        .build()
        .await?;

    // The app's own keys and cookies may do all that their user may.
    let issuer = sign_in.issuer().to_owned();
    let login = move |user: User| async move {
        Principal::builder(issuer, user.id.to_string())
            .scopes([READ, WRITE])
            .build()
    };
    let mcp = Mcp::builder("helpdesk", "1.0.0")
        .login_with_state(db.clone(), login)
        .auth(sign_in.verifier())
        .approvals(sign_in.approvals())
        .store(store)
        .activity(ActivityLog::default())
        .switches()
        .legacy(Legacy::v2025());
    let users = db.clone();
    let app = App::new(site.clone()).act_as(move |who, req| as_user(users.clone(), who, req));
    let mcp = mcp.build(tools::tools(app, &document)?)?;

    let console = Console::new(&mcp).login_page("/login").router(staff);
    let site = site.nest("/console", console.with_state(db));
    Ok((site.merge(sign_in.router()).merge(mcp.router()), mcp))
}

/// The console shows every company's calls, so a customer's administrator may not open it.
async fn staff(headers: HeaderMap, user: User) -> Option<Operator> {
    (is_browser(&headers) && user.is_staff()).then(|| Operator::new(user.name))
}

async fn at_the_browser(headers: HeaderMap, user: User) -> Option<Account> {
    is_browser(&headers).then(|| account(user))
}

/// An API key may be an agent's, so it opens none of the pages.
fn is_browser(headers: &HeaderMap) -> bool {
    !headers.contains_key("x-api-key")
}

/// A grant belongs to the user's id, since a name can pass to another person.
fn account(user: User) -> Account {
    Account::new(user.id.to_string()).with_name(user.name)
}

/// Ends the grants of a user who has been deleted.
async fn refresh(db: SqlitePool, granted: Account) -> Result<Option<Account>, Error> {
    let found = User::with_id(&db, granted.subject()).await;
    Ok(found.map_err(Error::internal)?.map(account))
}

/// The routes know nothing of tokens, so each call tells them who its user is now.
async fn as_user(db: SqlitePool, who: Principal, mut req: Parts) -> Result<Parts, Error> {
    let found = User::with_id(&db, who.subject()).await;
    let user = found.map_err(Error::internal)?;
    req.extensions.insert(user.ok_or(Error::not_found("user"))?);
    Ok(req)
}
