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
use crate::incoming::{self, Incoming, Posted};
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
    sessionless: bool,
}

impl Route {
    pub(crate) fn new(
        server: &Arc<Server>,
        revisions: &[Revision],
        beside_core: bool,
        sessionless: bool,
    ) -> Self {
        Self {
            server: server.clone(),
            revisions: revisions.to_vec(),
            beside_core,
            sessionless,
        }
    }

    pub(crate) async fn serve(self: Arc<Self>, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let served = match head.method {
            Method::POST => match self.read(&head, body).await {
                Ok((body, posted)) if self.is_for_core(&head, &posted) => {
                    let request = Request::from_parts(head, body.into());
                    let Ok(response) = self.server.core.clone().oneshot(request).await;
                    return response;
                }
                Ok((_, posted)) => self.post(head, posted).await,
                Err(refused) => Err(refused),
            },
            _ if self.sessionless => Ok(refusal::wrong_method(
                "POST",
                "this endpoint has no sessions and no GET stream; use POST",
            )),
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

    /// A body of a later revision gets no session behaviour, whatever its headers say. Nor does one
    /// whose header names the core's revision, unless it is a request that may have a session.
    fn is_for_core(&self, head: &Parts, posted: &Posted) -> bool {
        let mut named = header::values(head.headers.get_all(header::PROTOCOL_VERSION));
        let names_core = named.any(|date| date == Revision::V2026_07_28.as_str().as_bytes());
        let may_have_session =
            !self.sessionless && matches!(posted, Posted::One(Incoming::Request(_)));
        self.beside_core
            && match posted.revision_in_body() {
                Some(date) => names_core || self.served(&date).is_none(),
                None => names_core && !may_have_session,
            }
    }

    fn served(&self, date: &str) -> Option<Revision> {
        Revision::parse(date).filter(|revision| self.revisions.contains(revision))
    }

    /// `otherwise` says where the request has another revision.
    fn unsupported(&self, date: &str, otherwise: Option<String>) -> Error {
        let core = self.beside_core.then_some(Revision::V2026_07_28);
        let all: Vec<_> = core
            .into_iter()
            .chain(self.revisions.iter().copied())
            .collect();
        unsupported_revision(date, &all, otherwise.as_deref())
    }

    /// The session decides the revision. The header need only name one that is served.
    async fn session(&self, head: Parts) -> Result<Session, Error> {
        let date = single(&head.headers, header::PROTOCOL_VERSION)?;
        let unserved = date.as_deref().filter(|date| self.served(date).is_none());
        let found = if self.sessionless {
            // Only 2025-03-26, the oldest, may leave the header out.
            let named = date.as_deref().and_then(|date| self.served(date));
            let revision = named.unwrap_or(self.revisions[self.revisions.len() - 1]);
            Ok(Session::unstored(&self.server, head, revision))
        } else {
            self.find(head).await
        };
        let Some(date) = unserved else { return found };
        let otherwise = match found.ok().filter(|session| !session.is_unstored) {
            Some(it) => Some(format!(
                "this session's handshake agreed on {}",
                it.revision()
            )),
            None => (self.beside_core && date == Revision::V2026_07_28.as_str())
                .then(|| "`params._meta` names no revision".to_owned()),
        };
        Err(self.unsupported(date, otherwise))
    }

    async fn find(&self, head: Parts) -> Result<Session, Error> {
        let id = single(&head.headers, SESSION_ID)?.ok_or_else(|| {
            refusal::invalid(
                "the Mcp-Session-Id header is missing; start a session with `initialize`. \
                 To serve a client that never sends it, the server can set `Legacy::sessionless`",
            )
        })?;
        Session::find(&self.server, head, &id, &self.revisions).await
    }

    async fn delete(&self, head: Parts) -> Result<Response, Refused> {
        self.session(head).await?.end().await?;
        Ok(StatusCode::NO_CONTENT.into_response())
    }
}

/// A header's one value, unless it is empty. It may be repeated.
fn single(headers: &HeaderMap, name: &str) -> Result<Option<String>, Error> {
    let mut values = header::values(headers.get_all(name)).map(String::from_utf8_lossy);
    let Some(first) = values.next() else {
        return Ok(None);
    };
    if let Some(other) = values.find(|other| *other != first) {
        let mut message = format!("the {name} header has two different values");
        // The other headers hold ids, which stay out of the log.
        if name == header::PROTOCOL_VERSION {
            message += &format!(", `{first:.64}` and `{other:.64}`");
        }
        return Err(refusal::invalid(&message));
    }
    Ok(Some(first.into_owned()))
}
