//! One answer for the page that comes before a provider's login too.
//!
//! Nothing is stored for a stranger, so a cookie remembers what became of the request: the time of a
//! Cancel, or the form of its ticket.

use axum::response::Response;
use http::request::Parts;

use super::browser::{PageError, answered, declined, into_page, with_cookie};
use super::consent::DOUBLE_CLICK;
use super::page::Page;
use super::request::AuthorizationRequest;
use crate::clock;
use crate::cookie::Cookie;
use crate::oauth_error::OAuthError;
use crate::server::AuthServer;
use crate::state::{Stage, VISIT_TIME};

fn cookie(server: &AuthServer, request: &AuthorizationRequest) -> Cookie {
    let page = Page::Consent(request.query.clone());
    Cookie::new(&server.site, "answer", &page.id())
}

pub(super) fn remember(
    server: &AuthServer,
    request: &AuthorizationRequest,
    value: &str,
    page: Response,
) -> Response {
    with_cookie(cookie(server, request).write(value, VISIT_TIME), page)
}

/// Stops at the page that says how this browser has answered the request, if it has.
pub(super) async fn refuse_if_answered(
    server: &AuthServer,
    parts: &Parts,
    request: &AuthorizationRequest,
) -> Result<(), PageError> {
    let value = cookie(server, request)
        .read(&parts.headers)
        .unwrap_or_default();
    let page = match server.tickets.by_form(value).await? {
        Some(found) if found.ticket.stage() != Stage::Open => answered(server, &found.ticket),
        None if value.parse::<u64>().is_ok() => server.pages.cancelled(&request.client.label.name),
        _ => return Ok(()),
    };
    Err(PageError::App(page.into()))
}

pub(super) async fn cancel(
    server: &AuthServer,
    parts: &Parts,
    request: &AuthorizationRequest,
) -> Result<Response, PageError> {
    let value = cookie(server, request)
        .read(&parts.headers)
        .unwrap_or_default();
    let is_first = match server.tickets.by_form(value).await? {
        Some(found) => server
            .tickets
            .answer(&found, None)
            .await?
            .is_none_or(|(_, is_first)| is_first),
        None => value
            .parse()
            .ok()
            .is_none_or(|time| clock::now() < clock::after(time, DOUBLE_CLICK)),
    };
    if !is_first {
        refuse_if_answered(server, parts, request).await?;
    }
    // Nobody has logged in yet (RFC 9700, section 4.11.2).
    let page = match request.is_trusted() {
        true => declined(server, &request.reply_to),
        false => into_page(
            server,
            Err(request.error_page(OAuthError::denied("The request was cancelled."))),
        ),
    };
    Ok(remember(server, request, &clock::now().to_string(), page))
}
