//! The console, which anyone may open.

use axum::Router;
use axum::http::HeaderMap;
use mcp_axum::Mcp;
use mcp_axum_console::{Console, Operator};

use crate::sign_in::cookie;

pub(crate) fn routes(mcp: &Mcp) -> Router {
    Router::new().nest("/admin/console", Console::new(mcp).router(operator))
}

/// The cookie `admin_of=TENANT` makes the visitor that tenant's admin.
async fn operator(headers: HeaderMap) -> Operator {
    match cookie(&headers, "admin_of") {
        Some(tenant) => Operator::new("admin").for_tenant(tenant),
        None => Operator::new("operator"),
    }
}
