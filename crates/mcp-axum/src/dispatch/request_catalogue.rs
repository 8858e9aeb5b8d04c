//! Picks the tools that a request can use, from its URL and its tenant.

use std::sync::Arc;

use super::path::{Request, guarded};
use super::resolve::{Target, resolve};
use super::{Server, by_name};
use crate::auth::Principal;
use crate::config::{Kind, Work};
use crate::error::Error;
use crate::routing::{Entries, LoadedToolset, Lookup, Owner, UrlFilter, VisibleEntries};
use crate::wire::Envelope;

/// What one request has besides the endpoint's own entries.
#[derive(Default)]
pub(super) struct RequestCatalogue {
    url_filter: UrlFilter,
    /// The caller's toolset, if the request needs it.
    own: Option<Arc<LoadedToolset>>,
    /// For a call by name, whether the calling tool is the read-only one.
    by_name: Option<bool>,
}

impl RequestCatalogue {
    /// Waits only if the request needs a toolset that is not cached.
    pub(super) async fn pick(
        &mut self,
        server: &Server,
        request: &mut Request,
    ) -> Result<(), Error> {
        if server.runtime.awaits_switches() {
            Box::pin(server.runtime.follow_switches()).await?;
        }
        if let Some(owner) = guarded(|| self.pick_cached(server, request))? {
            // Counts against `calls_per_principal` while the toolset loads. The rate limit is
            // charged later.
            let (quotas, who) = (&server.runtime.quotas, request.who.as_ref());
            quotas.check_before_parsing(None, who)?;
            let _place = quotas.admit_at(0, Work::Call, who)?;
            self.own = Box::pin(server.catalogue.load(&owner)).await?;
        }
        Ok(())
    }

    /// Gives the owner whose toolset must still be loaded.
    fn pick_cached(
        &mut self,
        server: &Server,
        request: &mut Request,
    ) -> Result<Option<Owner>, Error> {
        let settings = &server.runtime.settings;
        settings.policy.admit(request.who.as_ref())?;
        if settings.narrows_by_url
            && let Some(query) = request.parts.uri.query()
        {
            self.url_filter = UrlFilter::parse(query)?;
            request.parts.extensions.insert(self.url_filter.clone());
        }
        if settings.calls_by_name {
            self.by_name = by_name::reroute(server, &self.url_filter, request)?;
        }
        let (Some(loader), Some(who)) = (server.catalogue.loader(), &request.who) else {
            return Ok(None);
        };
        if !self.needs_toolset(server, &request.envelope, who) {
            return Ok(None);
        }
        match loader.look_up(who) {
            Lookup::Missing(owner) => return Ok(Some(owner)),
            Lookup::Cached(version) => self.own = Some(version),
            Lookup::NoOwner => {}
        }
        Ok(None)
    }

    /// A request for one of the endpoint's own entries does not. A list loads the toolset itself.
    fn needs_toolset(&self, server: &Server, envelope: &Envelope, who: &Principal) -> bool {
        let shared = server.catalogue.entries();
        let view = server.catalogue.view(&shared, &self.url_filter, Some(who));
        let is_missing = match envelope.method() {
            "tools/call" => (view.find(Kind::Tool, envelope.name().unwrap_or_default())).is_none(),
            "prompts/get" | "resources/read" | "completion/complete" => {
                resolve(server, view, envelope).is_err()
            }
            _ => false,
        };
        is_missing || (self.url_filter.names_groups() && view.check_url_filter().is_err())
    }

    /// Finds what will serve the request. `shared` are the endpoint's own entries.
    pub(super) fn resolve<'a>(
        &'a self,
        server: &Server,
        shared: &'a Entries,
        envelope: &Envelope,
        who: Option<&Principal>,
    ) -> Result<Target<'a>, Error> {
        let view = VisibleEntries {
            own: self
                .own
                .as_deref()
                .map(LoadedToolset::entries)
                .transpose()?,
            ..server.catalogue.view(shared, &self.url_filter, who)
        };
        if self.url_filter.names_groups() {
            view.check_url_filter()?;
        }
        let target = resolve(server, view, envelope);
        match self.by_name {
            Some(read_only) => by_name::check(target, read_only),
            None => target,
        }
    }
}
