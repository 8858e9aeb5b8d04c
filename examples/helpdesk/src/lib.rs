//! An app that was written with no thought of MCP, in [`desk`], and the lines that expose it.

pub mod desk;

use std::error::Error;

use axum::Router;
use mcp_axum::route::App;
use mcp_axum::{Mcp, Principal};
use mcp_axum_legacy::Legacy;
use mcp_axum_openapi::Routes;
use sqlx::SqlitePool;

use crate::desk::User;

/// The helpdesk, with each route of its API as a tool at `/mcp`.
pub fn app(db: SqlitePool) -> Result<(Router, Mcp), Box<dyn Error>> {
    let (site, document) = desk::site(db.clone());

    let login = async |user: User| Principal::builder("helpdesk", user.name).build();
    let app = App::new(site.clone()).pass_header("x-api-key");
    let tools = Routes::new(app.pass_header("cookie"), &document)?.all();
    let mcp = Mcp::builder("helpdesk", "1.0.0")
        .login_with_state(db, login)
        .legacy(Legacy::v2025())
        .build(tools.build()?)?;
    Ok((site.merge(mcp.router()), mcp))
}
