//! Checks a caller again, before it reads a reply that was kept.

use http::request::Parts;
use serde::{Deserialize, Serialize};

use super::Server;
use super::path::guarded;
use super::reply::Ticket;
use crate::auth::{Principal, require_all, required_scopes};
use crate::config::Kind;
use crate::error::Error;
use crate::routing::UrlFilter;

/// The access that a request took: its entry, and the scopes that its handler has required so far.
///
/// Store it with a reply that can be read later, and give it to
/// [`Host::authorize`](crate::host::Host::authorize) then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RequiredAccess {
    entry: Option<(Kind, String)>,
    scopes: Vec<String>,
}

impl RequiredAccess {
    pub(super) fn of(ticket: &Ticket) -> Self {
        let (who, entry) = (ticket.observation.principal(), ticket.observation.entry());
        Self {
            entry: entry.map(|spec| (spec.kind, spec.name.to_string())),
            scopes: match entry {
                Some(_) => required_scopes(who),
                // Any of them may have shaped a list.
                None => (who.into_iter().flat_map(Principal::scopes))
                    .map(Into::into)
                    .collect(),
            },
        }
    }

    pub(crate) async fn check(&self, server: &Server, parts: &Parts) -> Result<(), Error> {
        let (settings, who) = (&server.runtime.settings, parts.extensions.get());
        if let Some((kind, name)) = &self.entry {
            let mut allowed = server.catalogue.for_caller(who, &parts.extensions);
            if let Some(query) = parts.uri.query().filter(|_| settings.narrows_by_url) {
                allowed.url_filter = UrlFilter::parse(query)?;
            }
            let shared = server.catalogue.snapshot();
            let own = match shared.get(*kind, name) {
                Some(_) => None,
                None => allowed.toolset().await?,
            };
            guarded(|| {
                let entry = allowed
                    .view(&shared, own.as_deref())?
                    .require(*kind, name)?;
                entry.spec.access.authorize(who, settings.policy)
            })?;
        }
        require_all(who, &self.scopes)
    }
}
