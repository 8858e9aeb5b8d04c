//! What the endpoints for a browser have in common.

use axum::body::Body;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::ORIGIN;
use http::request::Parts;
use http::{HeaderMap, StatusCode};

use crate::clients::redirect;
use crate::pages::{self, WayBack};
use crate::params::{self, Params};
use crate::refusal::Refusal;
use crate::server::Server;
use crate::state::ReplyTo;
use crate::user::{Answer, Ask};
use crate::{Unavailable, User};

/// Why a browser gets no further.
pub(super) enum Stop {
    /// An error page, with a link to the client if its redirect URI is known to be its own.
    Page(Refusal, Option<ReplyTo>),
    /// The app's own reply.
    App(Box<Response>),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Page(refusal, None)
    }
}

impl From<Unavailable> for Stop {
    fn from(cause: Unavailable) -> Self {
        Refusal::from(cause).into()
    }
}

pub(super) fn show(server: &Server, outcome: Result<Response, Stop>) -> Response {
    match outcome {
        Ok(response) => response,
        Err(Stop::App(response)) => *response,
        Err(Stop::Page(refusal, reply_to)) => {
            let way_back = reply_to.map(|reply_to| WayBack {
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
pub(super) fn reply_url(server: &Server, to: &ReplyTo, result: &[(&str, &str)]) -> String {
    let state = to.state.as_deref().map(|state| ("state", state));
    let pairs = result.iter().copied().chain(state);
    params::append(&to.uri, pairs.chain([("iss", &*server.site.issuer)]))
}

pub(super) fn error_url(server: &Server, to: &ReplyTo, refusal: &Refusal) -> String {
    let error = [
        ("error", refusal.code),
        ("error_description", &refusal.description),
    ];
    reply_url(server, to, &error)
}

pub(super) fn declined(server: &Server, to: &ReplyTo) -> Response {
    see_other(&error_url(
        server,
        to,
        &Refusal::denied("The user declined."),
    ))
}

/// Apps' extractors say "not logged in" with a 401, or with a redirect that would not come back.
pub(super) async fn logged_in(user: &Ask<Parts>, parts: &Parts) -> Result<Option<User>, Stop> {
    match user(parts.clone()).await {
        Answer::User(user) => Ok(Some(user)),
        Answer::Failed(reply)
            if reply.status() != StatusCode::UNAUTHORIZED && !reply.status().is_redirection() =>
        {
            Err(Stop::App(Box::new(reply)))
        }
        _ => Ok(None),
    }
}

/// A consent form that was posted from our own page.
pub(super) struct Form {
    pub(super) ticket: String,
    pub(super) allows: bool,
}

impl Form {
    pub(super) async fn read(
        server: &Server,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Self, Refusal> {
        let is_from_here = match headers.get("sec-fetch-site") {
            Some(site) => site == "same-origin",
            None => headers
                .get(ORIGIN)
                .is_none_or(|origin| *origin == *server.site.issuer),
        };
        if !is_from_here {
            return Err(Refusal::denied("The form was sent from another site."));
        }
        let params = Params::from_form(body).await?;
        Ok(Self {
            ticket: params.required("ticket")?.to_owned(),
            allows: params.required("decision")? == "allow",
        })
    }
}
