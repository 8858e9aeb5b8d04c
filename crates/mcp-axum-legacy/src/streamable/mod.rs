//! The transport of the 2025 revisions: POST, GET and DELETE on one URL.

mod get;
mod post;

use std::borrow::Cow;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{HeaderMap, HeaderName, Method, StatusCode};
use mcp_axum::Error;
use mcp_axum::host::{Accepted, Transport, detach_on_drop};
use mcp_axum_protocol::header;

use crate::Revision;

use crate::incoming::{Incoming, Posted};
use crate::refusal::{self, Refused, into_response};
use crate::server::Server;
use crate::session::{Session, Snapshot};

/// A header's name, and how a message spells it.
type Header = (HeaderName, &'static str);

const SESSION_ID: Header = (HeaderName::from_static("mcp-session-id"), "Mcp-Session-Id");
const VERSION: Header = (
    HeaderName::from_static(header::PROTOCOL_VERSION),
    header::PROTOCOL_VERSION,
);

pub(crate) struct Route {
    server: Arc<Server>,
    /// Newest first.
    revisions: Vec<Revision>,
    /// Whether the core's revision is served at this URL too.
    beside_core: bool,
    /// Without sessions, what stands in for one in each of `revisions`.
    unstored: Option<Vec<Arc<Snapshot>>>,
}

impl Transport for Route {
    fn serve(
        self: Arc<Self>,
        head: Box<Parts>,
        body: Bytes,
    ) -> Result<BoxFuture<'static, Response>, Box<Parts>> {
        // In these revisions a disconnect cancels nothing.
        if head.method != Method::POST {
            return Ok(detach_on_drop(async move {
                let served = self.serve_without_body(head).await;
                self.server.announce_sunset(into_response(served))
            }));
        }
        let read = Accepted::by_post(&head.headers).map_err(Refused::from);
        let named = self.named_in(&head);
        match read.and_then(|accepted| Ok((accepted, Posted::parse(&self.server, &body)?))) {
            Ok((_, posted)) if self.is_for_core(&head, named, &posted) => Err(head),
            Ok((accepted, posted)) => Ok(detach_on_drop(async move {
                let served = self.post(head, named, posted, accepted).await;
                self.server.announce_sunset(into_response(served))
            })),
            Err(refused) => Ok(Box::pin(std::future::ready(
                self.server.announce_sunset(*refused.0),
            ))),
        }
    }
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
            unstored: sessionless
                .then(|| revisions.iter().copied().map(Snapshot::unstored).collect()),
        }
    }

    async fn serve_without_body(&self, head: Box<Parts>) -> Result<Response, Refused> {
        match head.method {
            _ if self.unstored.is_some() => Ok(refusal::wrong_method(
                "POST",
                "this endpoint has no sessions and no GET stream; use POST",
            )),
            Method::GET => self.get(head).await,
            Method::DELETE => {
                let session = self.session(&head, self.named_in(&head)).await?;
                session.end().await?;
                session.invalidate_caches().await;
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Ok(refusal::wrong_method(
                "GET, POST, DELETE",
                "use GET, POST or DELETE",
            )),
        }
    }

    /// A body of a later revision gets no session behaviour, whatever its headers say. Nor does one
    /// whose header names the core's revision, unless it is a request that may have a session.
    fn is_for_core(&self, head: &Parts, named: Option<Revision>, posted: &Posted) -> bool {
        let names_core = || {
            named.is_none()
                && header::values(head.headers.get_all(VERSION.0))
                    .any(|date| date == Revision::V2026_07_28.as_str().as_bytes())
        };
        let message = match posted {
            Posted::One(Incoming::Message(message)) => Some(message),
            _ => None,
        };
        let may_have_session =
            self.unstored.is_none() && message.is_some_and(|it| it.id().is_some());
        self.beside_core
            && match message.and_then(|message| message.named_revision()) {
                Some(date) => self.served(&date).is_none() || names_core(),
                None => !may_have_session && names_core(),
            }
    }

    /// What stands in for a session, on an endpoint that has none. Only 2025-03-26, the oldest
    /// revision, may leave its name out.
    fn unstored(&self, head: &Parts, revision: Option<Revision>) -> Option<Session> {
        let place = self.revisions.iter().position(|it| Some(*it) == revision);
        let snapshot = &self.unstored.as_ref()?[place.unwrap_or(self.revisions.len() - 1)];
        Some(Session::of_request(
            &self.server,
            head.extensions.get(),
            snapshot.clone(),
        ))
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
        Error::unsupported_revision(date, &all, otherwise.as_deref())
    }

    /// The revision in the version header, if that names one which is served here and no other.
    fn named_in(&self, head: &Parts) -> Option<Revision> {
        self.served(&single(&head.headers, VERSION).ok()??)
    }

    /// The session decides the revision. The header need only name one that is served, as `named`.
    async fn session(&self, head: &Parts, named: Option<Revision>) -> Result<Session, Error> {
        let unserved = match named {
            Some(_) => None,
            None => single(&head.headers, VERSION)?,
        };
        let found = match self.unstored(head, named) {
            Some(session) => Ok(session),
            None => self.find(head).await,
        };
        let Some(date) = unserved.as_deref() else {
            return found;
        };
        let otherwise = match found.ok().filter(Session::is_stored) {
            Some(it) => Some(format!(
                "this session's handshake agreed on {}",
                it.revision()
            )),
            None => (self.beside_core && date == Revision::V2026_07_28.as_str())
                .then(|| "`params._meta` names no revision".to_owned()),
        };
        Err(self.unsupported(date, otherwise))
    }

    async fn find(&self, head: &Parts) -> Result<Session, Error> {
        let id = single(&head.headers, SESSION_ID)?.ok_or_else(|| {
            refusal::invalid(
                "the Mcp-Session-Id header is missing; start a session with `initialize`. \
                 To serve a client that never sends it, the server can set `Legacy::sessionless`",
            )
        })?;
        Session::find(&self.server, head.extensions.get(), &id, &self.revisions).await
    }
}

/// A header's one value, unless it is empty. It may be repeated.
fn single(headers: &HeaderMap, (key, name): Header) -> Result<Option<Cow<'_, str>>, Error> {
    let text =
        |value| str::from_utf8(value).map_or_else(|_| String::from_utf8_lossy(value), Cow::from);
    let mut first = None;
    for value in header::values(headers.get_all(key)) {
        let first = *first.get_or_insert(value);
        if value != first {
            let mut message = format!("the {name} header has two different values");
            // The other headers hold ids, which stay out of the log.
            if name == header::PROTOCOL_VERSION {
                message += &format!(", `{:.64}` and `{:.64}`", text(first), text(value));
            }
            return Err(refusal::invalid(&message));
        }
    }
    Ok(first.map(text))
}
