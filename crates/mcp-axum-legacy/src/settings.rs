use std::sync::Arc;

use mcp_axum::BuildError;
use mcp_axum::host::{Attachment, Host, Plugin};

use crate::server::Server;
use crate::session::end_all_of;
use crate::sunset::Sunset;
use crate::{Revision, SessionLimits, http_sse, streamable};

const STREAMABLE: [Revision; 3] = [
    Revision::V2025_11_25,
    Revision::V2025_06_18,
    Revision::V2025_03_26,
];

/// The older revisions to serve. Give it to [`McpBuilder::legacy`](mcp_axum::McpBuilder::legacy).
///
/// No setter fails. [`build`](mcp_axum::McpBuilder::build) reports the first mistake.
#[derive(Debug, Clone)]
#[must_use]
pub struct Legacy {
    /// Newest first.
    revisions: Vec<Revision>,
    path: Option<String>,
    http_sse: Option<[String; 2]>,
    sessionless: bool,
    limits: SessionLimits,
    sunset: Option<[String; 2]>,
}

impl Legacy {
    /// Serves 2025-11-25, 2025-06-18 and 2025-03-26.
    pub fn v2025() -> Self {
        Self::new(STREAMABLE)
    }

    /// Serves these revisions of 2025. For 2024-11-05, see [`http_sse`](Self::http_sse).
    pub fn new(revisions: impl IntoIterator<Item = Revision>) -> Self {
        let mut revisions: Vec<_> = revisions.into_iter().collect();
        revisions.sort_unstable_by(|one, other| other.cmp(one));
        revisions.dedup();
        Self {
            revisions,
            path: None,
            http_sse: None,
            sessionless: false,
            limits: SessionLimits::default(),
            sunset: None,
        }
    }

    /// Serves the 2025 revisions at a path of their own, in place of the endpoint's.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Serves the 2025 revisions with no sessions. Nothing is stored, so instances need share
    /// nothing, and a client that never sends its session id back is served too.
    ///
    /// What needs a session is then not offered: questions to the client, subscriptions,
    /// cancellation, log levels and resumed streams. 2024-11-05 keeps its sessions.
    ///
    /// The `MCP-Protocol-Version` header decides the revision, and without one it is the oldest served.
    ///
    /// | What needs a session | Without one |
    /// |---|---|
    /// | A handler's questions | Error -32021 |
    /// | Resource updates and list changes | Not offered. GET and DELETE get a 405 |
    /// | `notifications/cancelled` | Ignored. The call runs to its end, or to `call_time` |
    /// | `logging/setLevel` | Accepted, and the level stays `info` |
    /// | `Last-Event-ID` | Events have no ids |
    /// | `Envelope::client_name` | `None` |
    pub fn sessionless(mut self) -> Self {
        self.sessionless = true;
        self
    }

    /// Also serves 2024-11-05, at `GET /sse` and `POST /message`.
    pub fn http_sse(self) -> Self {
        self.http_sse_at("/sse", "/message")
    }

    /// Also serves 2024-11-05, with its stream and its messages at these paths.
    pub fn http_sse_at(mut self, stream: impl Into<String>, messages: impl Into<String>) -> Self {
        self.http_sse = Some([stream.into(), messages.into()]);
        self
    }

    /// Replaces the default limits of sessions.
    pub fn limits(mut self, limits: SessionLimits) -> Self {
        self.limits = limits;
        self
    }

    /// Tells older clients, in `Deprecation` and `Sunset` headers, when their revisions are
    /// deprecated and when they will be removed. Each is a date in UTC such as `2027-06-30`, or a
    /// time in RFC 3339 such as `2027-06-30T14:00:00+02:00`.
    ///
    /// It only announces: the revisions are served for as long as the builder names them.
    pub fn sunset(mut self, deprecated: impl Into<String>, removed: impl Into<String>) -> Self {
        self.sunset = Some([deprecated.into(), removed.into()]);
        self
    }

    fn check(&self) -> Result<(), BuildError> {
        self.limits.check()?;
        let stranger = self.revisions.iter().find(|one| !STREAMABLE.contains(one));
        let problem = match stranger {
            Some(Revision::V2024_11_05) => {
                "2024-11-05 has routes of its own; turn it on with `.http_sse()`".to_owned()
            }
            Some(revision) => format!("{revision} is not an older revision; leave it out"),
            None if self.revisions.is_empty() && self.http_sse.is_none() => {
                "it names no revision; use `Legacy::v2025()`, or remove it".to_owned()
            }
            None => return Ok(()),
        };
        Err(BuildError::setting("legacy", problem))
    }

    /// The path of the 2025 revisions, unless it is the endpoint's.
    fn own_path(&self, endpoint: &str) -> Option<String> {
        self.path
            .as_deref()
            .map(routed)
            .filter(|path| path != endpoint)
    }
}

/// A path as the endpoint routes it, with one slash before each segment.
pub(crate) fn routed(path: &str) -> String {
    let segments = path.trim().split('/').filter(|segment| !segment.is_empty());
    format!("/{}", segments.collect::<Vec<_>>().join("/"))
}

impl Plugin for Legacy {
    fn revisions_at(&self, path: &str) -> Vec<Revision> {
        match self.own_path(path) {
            None => self.revisions.clone(),
            Some(_) => Vec::new(),
        }
    }

    fn attach(self: Box<Self>, host: Host) -> Result<Attachment, BuildError> {
        self.check()?;
        let sunset = self.sunset.as_ref().map(Sunset::parse).transpose()?;
        let server = Arc::new(Server::new(host.clone(), self.limits.clone(), sunset));
        let mut added = Attachment::new();
        if !self.revisions.is_empty() {
            let own_path = self.own_path(host.path());
            let route = streamable::Route::new(
                &server,
                &self.revisions,
                own_path.is_none(),
                self.sessionless,
            );
            added = added.transport(own_path.as_deref().unwrap_or(host.path()), route);
        }
        if let Some(paths) = &self.http_sse {
            if let Some(path) = paths.iter().find(|path| routed(path) == host.path()) {
                let problem = format!(
                    "two routes have the path `{}`; give one another path",
                    routed(path)
                );
                return Err(BuildError::setting("legacy", problem));
            }
            let [stream, messages] = http_sse::Route::pair(&server, &paths[0], &paths[1]);
            added = added
                .transport(&paths[0], stream)
                .transport(&paths[1], messages);
        }
        Ok(added.on_revoke(move |who| end_all_of(server.clone(), who)))
    }
}
