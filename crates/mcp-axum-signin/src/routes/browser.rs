//! What the endpoints for a browser have in common.

use axum::body::Body;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use http::header::SET_COOKIE;
use http::request::Parts;

use crate::Unavailable;
use crate::clients::redirect;
use crate::oauth_error::OAuthError;
use crate::pages::Link;
use crate::params::{self, OAuthParams};
use crate::server::AuthServer;
use crate::state::{RedirectTarget, Ticket};

/// Why a browser's request failed, and what to show it.
pub(super) enum PageError {
    /// An error page, with a link to the client if its redirect URI is known to be its own.
    Page(OAuthError, Option<RedirectTarget>),
    /// An error page, with a link to where the user can try again.
    Again(OAuthError, String),
    /// The app's own reply, or a step that must come first.
    App(Box<Response>),
}

impl From<OAuthError> for PageError {
    fn from(refusal: OAuthError) -> Self {
        Self::Page(refusal, None)
    }
}

impl From<Unavailable> for PageError {
    fn from(cause: Unavailable) -> Self {
        OAuthError::from(cause).into()
    }
}

pub(super) fn into_page(server: &AuthServer, outcome: Result<Response, PageError>) -> Response {
    // Only an error that can go back to the client is sure to have left it unconnected.
    let title = "This did not work";
    match outcome {
        Ok(response) => response,
        Err(PageError::App(response)) => *response,
        Err(PageError::Again(refusal, url)) => {
            let text = "Start again".to_owned();
            server
                .pages
                .problem(title, &refusal, Some(Link { url, text }))
        }
        Err(PageError::Page(refusal, None)) => server.pages.problem(title, &refusal, None),
        Err(PageError::Page(refusal, Some(reply_to))) => {
            let way_back = Link {
                url: error_url(server, &reply_to, &refusal),
                text: format!("Go back to {}", redirect::destination(&reply_to.uri)),
            };
            server
                .pages
                .problem("The app was not connected", &refusal, Some(way_back))
        }
    }
}

pub(super) fn with_cookie(cookie: String, response: Response) -> Response {
    (AppendHeaders([(SET_COOKIE, cookie)]), response).into_response()
}

/// A 303, since a 307 would have the browser post the form to the client too.
pub(super) fn see_other(url: &str) -> Response {
    Redirect::to(url).into_response()
}

/// The authorization response, which names its issuer (RFC 9207).
pub(super) fn reply_url(
    server: &AuthServer,
    to: &RedirectTarget,
    result: &[(&str, &str)],
) -> String {
    let state = to.state.as_deref().map(|state| ("state", state));
    let pairs = result.iter().copied().chain(state);
    params::append(&to.uri, pairs.chain([("iss", &*server.site.issuer)]))
}

pub(super) fn error_url(server: &AuthServer, to: &RedirectTarget, refusal: &OAuthError) -> String {
    let error = [
        ("error", refusal.code),
        ("error_description", &refusal.description),
    ];
    reply_url(server, to, &error)
}

pub(super) fn declined(server: &AuthServer, to: &RedirectTarget) -> Response {
    see_other(&error_url(
        server,
        to,
        &OAuthError::denied("The user declined."),
    ))
}

/// The page that says which answer a request has had.
pub(super) fn answered(server: &AuthServer, ticket: &Ticket) -> Response {
    server.pages.answered(ticket, &server.site.path("apps"))
}

/// The fields of a form that a person posted from our own page.
pub(super) async fn read_form(
    server: &AuthServer,
    parts: &Parts,
    body: Body,
) -> Result<OAuthParams, OAuthError> {
    server
        .pages
        .guard
        .check(parts)
        .map_err(OAuthError::denied)?;
    OAuthParams::from_form(body).await
}
