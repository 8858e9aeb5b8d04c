//! The entries of a running endpoint.

mod apps;
mod entries;
mod entry;
mod entry_map;
mod hints;
mod input;
mod listed;
mod listing;
mod pages;
mod size;
mod url_filter;
mod visible;

use std::fmt;
use std::sync::Arc;

pub(super) use apps::ToolsetViews;
use arc_swap::{ArcSwap, Guard};
pub(crate) use entries::Entries;
pub(crate) use entry::Entry;
use parking_lot::Mutex;
pub(crate) use url_filter::UrlFilter;
pub(crate) use visible::VisibleEntries;

use super::McpRouter;
use super::toolset::{Loader, Resolver};
use crate::auth::Principal;
use crate::config::Kind;
use crate::error::{BuildError, Error};
use crate::operation::Layered;
use crate::runtime::{Runtime, Topic};

/// Adds and removes entries while the endpoint runs. Get it from
/// [`Mcp::catalogue`](crate::Mcp::catalogue), or as an extractor.
///
/// A change holds for this instance only, whose subscribers are told that the list changed. Calls
/// in flight finish with the entry that they started with.
#[derive(Clone)]
pub struct Catalogue(Arc<CatalogueState>);

struct CatalogueState {
    runtime: Arc<Runtime>,
    entries: ArcSwap<Entries>,
    /// Held while `entries` is being replaced.
    editing: Mutex<()>,
    /// The layers of the whole router, outermost first.
    layers: Arc<[Layered]>,
    loader: Option<Arc<Loader>>,
}

impl Catalogue {
    pub(crate) fn new(
        runtime: Arc<Runtime>,
        mut router: McpRouter,
        resolver: Option<Resolver>,
    ) -> Result<Self, BuildError> {
        let layers: Arc<[_]> = router.layers.drain(..).rev().collect();
        let mut entries = Entries::default();
        entries.add(router, &layers, &runtime.settings)?;
        size::log(&entries, &runtime.settings);
        if resolver.as_ref().is_some_and(|resolver| resolver.has_tasks) {
            entries.offer_tasks(true);
        }
        Ok(Self(Arc::new(CatalogueState {
            runtime,
            entries: ArcSwap::from_pointee(entries),
            editing: Mutex::default(),
            layers,
            loader: resolver.map(Loader::new),
        })))
    }

    pub(super) fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    pub(crate) fn loader(&self) -> Option<&Arc<Loader>> {
        self.0.loader.as_ref()
    }

    /// `shared` as `who` sees it, without a toolset.
    pub(crate) fn view<'a, 'b>(
        &'b self,
        shared: &'a Entries,
        url_filter: &'b UrlFilter,
        who: Option<&'b Principal>,
    ) -> VisibleEntries<'a, 'b> {
        VisibleEntries {
            shared,
            own: None,
            hides_app_only: false,
            url_filter,
            who,
            policy: self.0.runtime.settings.policy,
            switches: self.0.runtime.switches.as_ref(),
        }
    }

    /// As [`entries`](Self::entries), to hold for long.
    pub(crate) fn snapshot(&self) -> Arc<Entries> {
        self.0.entries.load_full()
    }

    pub(crate) fn entries(&self) -> Guard<Arc<Entries>> {
        self.0.entries.load()
    }

    pub(crate) fn layers(&self) -> &Arc<[Layered]> {
        &self.0.layers
    }

    /// Adds everything in `router`, or on an error, nothing.
    pub fn add(&self, router: McpRouter) -> Result<(), BuildError> {
        let (router, settings) = (McpRouter::new().merge(router), &self.0.runtime.settings);
        self.change(|entries| entries.add(router, &self.0.layers, settings))
    }

    /// Removes a tool, and says whether there was one. Its view goes too, unless another tool has it.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.remove(Kind::Tool, name)
    }

    /// Removes a prompt, and says whether there was one.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.remove(Kind::Prompt, name)
    }

    /// Removes a resource or a template, and says whether there was one.
    pub fn remove_resource(&self, uri: &str) -> bool {
        self.remove(Kind::Resource, uri) || self.remove(Kind::Template, uri)
    }

    /// Refuses `who` as a read of the resource at `uri` would: with -32602 if it is absent or
    /// hidden, and with a challenge if a token or a scope is missing. It is for a method of your
    /// own that tells of resources. Templates are not matched.
    pub fn authorize_resource(&self, uri: &str, who: Option<&Principal>) -> Result<(), Error> {
        let (entries, policy) = (self.entries(), self.0.runtime.settings.policy);
        let access = entries.get(Kind::Resource, uri).map(|it| &it.spec.access);
        access
            .filter(|access| access.is_visible(who, policy))
            .ok_or_else(|| Error::unknown_resource(uri))?
            .authorize(who, policy)
    }

    fn remove(&self, kind: Kind, name: &str) -> bool {
        let removed = self.change(|entries| -> Result<_, ()> {
            let entry = entries.remove(kind, name).ok_or(())?;
            let Some(view) = entry.spec.view.as_ref().filter(|_| kind == Kind::Tool) else {
                return Ok(vec![kind]);
            };
            // This fails only if the app has put a resource of its own at the URI, which stays.
            let _ = apps::serve(view, entries, &self.0.layers, &self.0.runtime.settings);
            Ok(vec![kind, Kind::Resource])
        });
        removed.is_ok()
    }

    fn change<E>(&self, edit: impl FnOnce(&mut Entries) -> Result<Vec<Kind>, E>) -> Result<(), E> {
        let _editing = self.0.editing.lock();
        let mut entries = Entries::clone(&self.0.entries.load());
        let changed = edit(&mut entries)?;
        self.0.entries.store(Arc::new(entries));
        changed
            .into_iter()
            .for_each(|kind| self.0.runtime.hub.publish_locally(Topic::list(kind)));
        Ok(())
    }
}

impl fmt::Debug for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalogue").finish_non_exhaustive()
    }
}
