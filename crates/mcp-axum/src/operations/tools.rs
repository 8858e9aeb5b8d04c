//! The tools, as a model is shown them.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::Operations;
use crate::auth::Principal;
use crate::config::Kind;
use crate::error::Error;
use crate::routing::Entry;

/// One tool, from [`Operations::tools`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ToolInfo {
    /// Its name.
    pub name: String,
    /// Its entry in `tools/list`.
    pub listing: Value,
    /// What a model is told in place of a result, if a switch stops the tool.
    pub off: Option<String>,
}

impl Operations {
    /// The tools by name, with those that are turned off.
    ///
    /// With a `viewer`, they are those that this caller may see, its toolset included. With none, they
    /// are the endpoint's own, and a tenant is not shown those that have a `visible_if`.
    pub async fn tools(&self, viewer: Option<&Principal>) -> Result<Vec<ToolInfo>, Error> {
        if viewer.is_some() && self.scope.as_ref().is_some_and(|it| !it.includes(viewer)) {
            return Err(Error::not_found("principal"));
        }
        let (runtime, catalogue) = (self.runtime(), &self.server.catalogue);
        runtime.follow_switches().await?;
        let of_viewer = catalogue.for_caller(viewer, &http::Extensions::new());
        let (shared, own) = (catalogue.snapshot(), of_viewer.toolset().await?);
        let view = of_viewer.view(&shared, own.as_deref())?;
        let is_shown = |tool: &&Arc<Entry>| match viewer {
            Some(_) => view.sees(tool),
            None => self.sees_tool(tool),
        };
        let member = self.scope.as_ref().map(|scope| {
            let issuer = scope.issuers.iter().flatten().next();
            let who = Principal::builder(issuer.map_or("", String::as_str), "");
            who.tenant(&scope.name).build()
        });
        let info = |tool: &Arc<Entry>| {
            let listing = serde_json::from_str(&tool.listed.current);
            let off = runtime.check_switches(viewer.or(member.as_ref()), Some(&tool.spec));
            Ok(ToolInfo {
                name: tool.spec.name.to_string(),
                listing: listing.map_err(Error::internal)?,
                off: off.err().map(|refusal| refusal.to_string()),
            })
        };
        let tools = view.sources().flat_map(|it| &it.listing(Kind::Tool).sorted);
        let mut tools = (tools.filter(is_shown).map(info)).collect::<Result<Vec<_>, Error>>()?;
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tools)
    }

    /// A tool with a `visible_if` is hidden from a tenant's admin.
    pub(super) fn sees_tool(&self, tool: &Entry) -> bool {
        self.scope.is_none() || tool.spec.access.predicates.is_empty()
    }
}
