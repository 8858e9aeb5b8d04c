//! Settles what a request can reach, at an endpoint where that differs from one to the next: by
//! the URL, by the caller's toolset, or through a call by name. The usual path follows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::resolve::{Target, resolve};
use super::service::{Answer, later, serve};
use super::{Arrival, Server, by_name};
use crate::auth::Principal;
use crate::config::{Kind, Work};
use crate::error::Error;
use crate::routing::{Entries, Lookup, Owner, Selection, Version, View};
use crate::wire::Envelope;

/// What one request has besides the catalogue.
#[derive(Default)]
pub(super) struct Outlook {
    selection: Selection,
    /// The caller's toolset, if the request needs it.
    own: Option<Arc<Version>>,
    /// For a call by name, whether the calling tool is the read-only one.
    by_name: Option<bool>,
    refusal: Option<Error>,
}

impl Outlook {
    /// Finds the request's target, where `view` is the catalogue alone.
    pub(super) fn resolve<'a>(
        &'a self,
        server: &Server,
        view: View<'a, '_>,
        envelope: &Envelope,
    ) -> Result<Target<'a>, Error> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let view = View {
            own: self.own.as_deref().map(Version::entries).transpose()?,
            selection: &self.selection,
            ..view
        };
        if self.selection.names_toolsets() {
            view.check_selection()?;
        }
        let target = resolve(server, view, envelope);
        match self.by_name {
            Some(read_only) => by_name::check(target, read_only),
            None => target,
        }
    }

    /// Gives the owner whose toolset must first be loaded.
    fn settle(&mut self, server: &Server, arrival: &mut Arrival) -> Result<Option<Owner>, Error> {
        let settings = &server.runtime.settings;
        settings.policy.admit(arrival.who.as_ref())?;
        if let Some(query) = arrival
            .parts
            .uri
            .query()
            .filter(|_| settings.narrows_by_url)
        {
            self.selection = Selection::parse(query)?;
            arrival.parts.extensions.insert(self.selection.clone());
        }
        let shared = server.catalogue.entries();
        if settings.calls_by_name {
            self.by_name = by_name::reroute(server, &shared, &self.selection, arrival)?;
        }
        let (Some(loader), Some(who)) = (server.catalogue.loader(), &arrival.who) else {
            return Ok(None);
        };
        if !self.needs_toolset(server, &shared, &arrival.envelope, who) {
            return Ok(None);
        }
        match loader.look_up(who) {
            Lookup::Missing(owner) => return Ok(Some(owner)),
            Lookup::Cached(version) => self.own = Some(version),
            Lookup::NoOwner => {}
        }
        Ok(None)
    }

    /// What the catalogue can serve alone waits for no resolver. A list fetches the toolset itself.
    fn needs_toolset(
        &self,
        server: &Server,
        shared: &Entries,
        envelope: &Envelope,
        who: &Principal,
    ) -> bool {
        let view = server.catalogue.view(shared, &self.selection, Some(who));
        let is_missing = match envelope.method() {
            "tools/call" => (view.find(Kind::Tool, envelope.name().unwrap_or_default())).is_none(),
            "prompts/get" | "resources/read" | "completion/complete" => {
                resolve(server, view, envelope).is_err()
            }
            _ => false,
        };
        is_missing || (self.selection.names_toolsets() && view.check_selection().is_err())
    }
}

pub(super) fn settle_and_serve(server: &Arc<Server>, mut arrival: Arrival) -> Answer {
    let mut outlook = Outlook::default();
    // Predicates, and the function that names an owner, are the user's code.
    let settling = AssertUnwindSafe(|| outlook.settle(server, &mut arrival));
    match catch_unwind(settling).unwrap_or_else(|_| Err(Error::panicked())) {
        Ok(None) => {}
        Err(refusal) => outlook.refusal = Some(refusal),
        Ok(Some(owner)) => {
            let server = server.clone();
            return later(async move {
                match wait_for(&server, &owner, arrival.who.as_ref()).await {
                    Ok(version) => outlook.own = version,
                    Err(refusal) => outlook.refusal = Some(refusal),
                }
                serve(&server, arrival, Some(&outlook)).await
            });
        }
    }
    serve(server, arrival, Some(&outlook))
}

/// A request that waits holds a place among its principal's calls. It pays when it is admitted.
async fn wait_for(
    server: &Server,
    owner: &Owner,
    who: Option<&Principal>,
) -> Result<Option<Arc<Version>>, Error> {
    let quotas = &server.runtime.quotas;
    quotas.foresee(None, who)?;
    let _place = quotas.admit_at(0, Work::Call, who)?;
    server.catalogue.load(owner).await
}
