//! What the endpoints for a browser have in common.

use axum::body::Body;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::ORIGIN;
use http::request::Parts;
use http::{HeaderMap, StatusCode};

use crate::clients::redirect;
use crate::oauth_error::OAuthError;
use crate::pages::{self, ReturnLink};
use crate::params::{self, OAuthParams};
use crate::server::AuthServer;
use crate::state::RedirectTarget;
use crate::user::{UserFn, UserResult};
use crate::{Unavailable, User};

/// Why a browser's request failed, and what to show it.
pub(super) enum PageError {
    /// An error page, with a link to the client if its redirect URI is known to be its own.
    Page(OAuthError, Option<RedirectTarget>),
    /// The app's own reply.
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
    match outcome {
        Ok(response) => response,
        Err(PageError::App(response)) => *response,
        Err(PageError::Page(refusal, reply_to)) => {
            let way_back = reply_to.map(|reply_to| ReturnLink {
                url: error_url(server, &reply_to, &refusal),
                destination: redirect::destination(&reply_to.uri),
            });
            pages::problem(&server.site.name, &refusal, way_back)
        }
    }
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

/// Apps' extractors say "not logged in" with a 401, or with a redirect that would not come back.
pub(super) async fn logged_in(
    user: &UserFn<Parts>,
    parts: &Parts,
) -> Result<Option<User>, PageError> {
    match user(parts.clone()).await {
        UserResult::User(user) => Ok(Some(user)),
        UserResult::Failed(reply)
            if reply.status() != StatusCode::UNAUTHORIZED && !reply.status().is_redirection() =>
        {
            Err(PageError::App(Box::new(reply)))
        }
        _ => Ok(None),
    }
}

/// A consent form that was posted from our own page.
pub(super) struct ConsentForm {
    pub(super) ticket: String,
    pub(super) allows: bool,
}

impl ConsentForm {
    pub(super) async fn read(
        server: &AuthServer,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Self, OAuthError> {
        let is_from_here = match headers.get("sec-fetch-site") {
            Some(site) => site == "same-origin",
            None => headers
                .get(ORIGIN)
                .is_none_or(|origin| *origin == *server.site.issuer),
        };
        if !is_from_here {
            return Err(OAuthError::denied("The form was sent from another site."));
        }
        let params = OAuthParams::from_form(body).await?;
        Ok(Self {
            ticket: params.required("ticket")?.to_owned(),
            allows: params.required("decision")? == "allow",
        })
    }
}
