//! The approval page, behind the same login as the other pages.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::request::Parts;
use mcp_axum_pages::Viewer;

use super::ServerState;
use super::browser::{PageError, into_page};
use super::login::{in_same_visit, user_of};
use super::page::Page;
use super::upstream::log_in;
use crate::oauth_error::OAuthError;
use crate::server::AuthServer;

pub(super) async fn serve(State(server): ServerState, parts: Parts, body: Body) -> Response {
    into_page(&server, show(&server, &parts, body).await)
}

async fn show(server: &AuthServer, parts: &Parts, body: Body) -> Result<Response, PageError> {
    let Some(page @ Page::Approvals(id)) = &Page::parse(&server.site, parts.uri.path()) else {
        return Err(OAuthError::request("This link is not whole.").into());
    };
    let Some(user) = user_of(server, parts, page).await? else {
        return log_in(server, parts, page).await;
    };
    let list = in_same_visit(server, parts, "approvals");
    let viewer = Viewer {
        who: user.principal(&server.site.issuer),
        name: user.person.label(),
        query: list.split_once('?').unwrap_or_default().1.to_owned(),
    };
    Ok(server
        .approvals
        .serve(&viewer, id.as_deref(), parts, body)
        .await)
}
