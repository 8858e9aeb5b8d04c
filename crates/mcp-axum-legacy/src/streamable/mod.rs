//! The transport of the 2025 revisions: POST, GET and DELETE on one URL.

mod get;
mod post;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use mcp_axum::Error;
use mcp_axum::internal::unsupported_revision;
use mcp_axum_protocol::header;
use tower::ServiceExt;

use crate::Revision;
use crate::incoming::{self, Posted};
use crate::refusal::{self, Refused, either};
use crate::server::Server;
use crate::session::Session;

const SESSION_ID: &str = "Mcp-Session-Id";

pub(crate) struct Route {
    server: Arc<Server>,
    /// Newest first.
    revisions: Vec<Revision>,
    /// Whether the core's revision is served at this URL too.
    beside_core: bool,
}

impl Route {
    pub(crate) fn new(server: &Arc<Server>, revisions: &[Revision], beside_core: bool) -> Self {
        Self {
            server: server.clone(),
            revisions: revisions.to_vec(),
            beside_core,
        }
    }

    pub(crate) async fn serve(self: Arc<Self>, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let served = match head.method {
            Method::POST => match self.read(&head, body).await {
                Ok((body, posted)) if self.is_for_core(&posted) => {
                    let request = Request::from_parts(head, body.into());
                    let Ok(response) = self.server.core.clone().oneshot(request).await;
                    return response;
                }
                Ok((_, posted)) => self.post(head, posted).await,
                Err(refused) => Err(refused),
            },
            Method::GET => self.get(head).await,
            Method::DELETE => self.delete(head).await,
            _ => Ok(refusal::wrong_method(
                "GET, POST, DELETE",
                "use GET, POST or DELETE",
            )),
        };
        self.server.announce_sunset(either(served))
    }

    async fn read(
        &self,
        head: &Parts,
        body: axum::body::Body,
    ) -> Result<(bytes::Bytes, Posted), Refused> {
        let body = incoming::read(&head.headers, body).await?;
        let posted = Posted::parse(&self.server, &body)?;
        Ok((body, posted))
    }

    /// A body of a later revision gets no session behaviour, whatever its headers say.
    fn is_for_core(&self, posted: &Posted) -> bool {
        self.beside_core
            && posted
                .revision_in_body()
                .is_some_and(|date| self.served(&date).is_none())
    }

    fn served(&self, date: &str) -> Option<Revision> {
        Revision::parse(date).filter(|revision| self.revisions.contains(revision))
    }

    fn unsupported(&self, date: &str) -> Error {
        let core = self.beside_core.then_some(Revision::V2026_07_28);
        let all: Vec<_> = core
            .into_iter()
            .chain(self.revisions.iter().copied())
            .collect();
        unsupported_revision(date, &all)
    }

    /// The session decides the revision. The header need only name one that is served.
    async fn session(&self, head: Parts) -> Result<Session, Error> {
        if let Some(date) = single(&head.headers, header::PROTOCOL_VERSION)? {
            self.served(&date).ok_or_else(|| self.unsupported(&date))?;
        }
        let id = single(&head.headers, SESSION_ID)?.ok_or_else(|| {
            refusal::invalid(
                "the Mcp-Session-Id header is missing; start a session with `initialize`",
            )
        })?;
        Session::find(&self.server, head, &id, &self.revisions).await
    }

    async fn delete(&self, head: Parts) -> Result<Response, Refused> {
        self.session(head).await?.end().await?;
        Ok(StatusCode::NO_CONTENT.into_response())
    }
}

/// A header's one value, unless it is empty. Clients that merge their own headers with the user's
/// can repeat a value, on two lines or on one.
fn single(headers: &HeaderMap, name: &str) -> Result<Option<String>, Error> {
    let lines = headers.get_all(name).into_iter();
    let lines: Vec<_> = lines
        .map(|line| String::from_utf8_lossy(line.as_bytes()))
        .collect();
    let values = lines.iter().flat_map(|line| line.split(',')).map(str::trim);
    let mut values = values.filter(|value| !value.is_empty());
    let first = values.next();
    if values.any(|other| Some(other) != first) {
        return Err(refusal::invalid(&format!(
            "the {name} header has two different values"
        )));
    }
    Ok(first.map(str::to_owned))
}
