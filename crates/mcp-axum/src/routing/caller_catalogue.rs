//! The catalogue together with one caller's toolset and URL filter, for code that can await a load.

use std::sync::Arc;

use http::Extensions;

use super::{Catalogue, Entries, Entry, LoadedToolset, Lookup, Owner, UrlFilter, VisibleEntries};
use crate::auth::Principal;
use crate::config::Kind;
use crate::error::Error;

#[derive(Clone)]
pub(crate) struct CallerCatalogue {
    catalogue: Catalogue,
    who: Option<Principal>,
    pub(crate) url_filter: UrlFilter,
}

impl Catalogue {
    /// `extensions` are those of the caller's request.
    pub(crate) fn for_caller(
        &self,
        who: Option<&Principal>,
        extensions: &Extensions,
    ) -> CallerCatalogue {
        CallerCatalogue {
            catalogue: self.clone(),
            who: who.cloned(),
            url_filter: extensions.get().cloned().unwrap_or_default(),
        }
    }

    pub(crate) async fn load(&self, owner: &Owner) -> Result<Option<Arc<LoadedToolset>>, Error> {
        match self.loader() {
            Some(loader) => loader.load(self, owner).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn toolset_of(
        &self,
        who: Option<&Principal>,
    ) -> Result<Option<Arc<LoadedToolset>>, Error> {
        match self
            .loader()
            .zip(who)
            .map(|(loader, who)| loader.look_up(who))
        {
            Some(Lookup::Cached(version)) => Ok(Some(version)),
            Some(Lookup::Missing(owner)) => Box::pin(self.load(&owner)).await,
            Some(Lookup::NoOwner) | None => Ok(None),
        }
    }

    /// The tool that has this name for `who`, whether or not they may see it.
    pub(crate) async fn any_tool(
        &self,
        who: Option<&Principal>,
        name: &str,
    ) -> Result<Option<Arc<Entry>>, Error> {
        if let Some(tool) = self.entries().get(Kind::Tool, name) {
            return Ok(Some(tool.clone()));
        }
        let own = self.toolset_of(who).await?;
        let own = own.as_deref().map(LoadedToolset::entries).transpose()?;
        Ok(own.and_then(|own| own.get(Kind::Tool, name).cloned()))
    }
}

impl CallerCatalogue {
    pub(crate) async fn toolset(&self) -> Result<Option<Arc<LoadedToolset>>, Error> {
        self.catalogue.toolset_of(self.who.as_ref()).await
    }

    pub(crate) fn view<'a>(
        &self,
        shared: &'a Entries,
        own: Option<&'a LoadedToolset>,
    ) -> Result<VisibleEntries<'a, '_>, Error> {
        Ok(VisibleEntries {
            own: own.map(LoadedToolset::entries).transpose()?,
            ..self
                .catalogue
                .view(shared, &self.url_filter, self.who.as_ref())
        })
    }

    /// A tool that the caller sees.
    pub(crate) async fn tool(&self, name: &str) -> Result<Option<Arc<Entry>>, Error> {
        let tool = self.catalogue.any_tool(self.who.as_ref(), name).await?;
        let shared = self.catalogue.entries();
        let view = self.view(&shared, None)?;
        Ok(tool.filter(|tool| view.sees(tool)))
    }
}
