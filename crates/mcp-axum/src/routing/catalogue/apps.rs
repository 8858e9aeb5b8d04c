//! Serves the views that tools name, as resources.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::future::ready;
use std::sync::Arc;

use mcp_axum_protocol::Revision;
use serde_json::{Value, json};

use super::Entries;
use crate::auth::{Access, Policy};
use crate::config::{Kind, Settings, Spec, View};
use crate::error::BuildError;
use crate::operation::Layered;
use crate::routing::{McpRouter, Resource};
use crate::wire::Envelope;

const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";
const DIFFERS: &str =
    "two tools have different views at one URI; give both a clone of one, or change a URI";

/// What the tools of one router say about views.
pub(super) struct RouterViews {
    declared: BTreeMap<String, View>,
    /// Each tool with a `ui.resourceUri`, and that URI.
    named: Vec<(Arc<str>, String)>,
}

impl RouterViews {
    pub(super) fn of(router: &McpRouter) -> Result<Self, BuildError> {
        let (mut declared, mut named) = (BTreeMap::new(), Vec::new());
        let specs = router.definitions.iter().map(|definition| &definition.spec);
        for spec in specs.filter(|spec| spec.kind == Kind::Tool) {
            if let Some(uri) = spec.listing["_meta"]["ui"]["resourceUri"].as_str() {
                named.push((spec.name.clone(), uri.to_owned()));
            }
            let Some(view) = &spec.view else { continue };
            match declared.entry(view.uri.clone()) {
                Vacant(place) => drop(place.insert(view.clone())),
                Occupied(first) if first.get() == view => {}
                Occupied(_) => return Err(differs(view)),
            }
        }
        Ok(Self { declared, named })
    }

    /// For entries that already have the router's tools. `changed` are the kinds of its entries.
    pub(super) fn add_to(
        self,
        entries: &mut Entries,
        changed: &mut Vec<Kind>,
        outer: &Arc<[Layered]>,
        settings: &Settings,
    ) -> Result<(), BuildError> {
        for view in self.declared.values() {
            view.check()
                .map_err(|problem| BuildError::entry("view", &view.uri, problem))?;
            serve(view, entries, outer, settings)?;
            if !changed.contains(&Kind::Resource) {
                changed.push(Kind::Resource);
            }
            let extension = entries.extensions.entry(APPS_EXTENSION);
            extension.or_insert(json!({}));
        }
        match self.named.iter().find(|(_, uri)| !serves(entries, uri)) {
            Some((tool, uri)) => {
                let problem = format!(
                    "its `ui.resourceUri`, `{uri}`, names no resource, so hosts can show no view; add that resource, or use `Tool::view`"
                );
                Err(BuildError::entry("tool", tool, problem))
            }
            None => Ok(()),
        }
    }
}

/// Makes the view's resource anew, open to the callers of the tools that now have the view. With no
/// such tool, the resource is removed.
pub(super) fn serve(
    view: &View,
    entries: &mut Entries,
    outer: &Arc<[Layered]>,
    settings: &Settings,
) -> Result<(), BuildError> {
    let tools = entries.listing(Kind::Tool).sorted.iter();
    let tools: Vec<_> = tools
        .map(|tool| &tool.spec)
        .filter(|tool| tool.view.as_ref().is_some_and(|its| its.uri == view.uri))
        .cloned()
        .collect();
    if tools.iter().any(|tool| tool.view.as_ref() != Some(view)) {
        return Err(differs(view));
    }
    let served = entries.get(Kind::Resource, &view.uri);
    if served.is_some_and(|resource| resource.spec.view.is_some()) {
        entries.remove(Kind::Resource, &view.uri);
    }
    if tools.is_empty() {
        return Ok(());
    }
    let resource = resource(view.clone(), access(tools, settings.policy));
    let added = entries.add(McpRouter::new().resource(resource), outer, settings);
    added.map(drop)
}

/// Whether a tool's list entry keeps it from the model.
pub(super) fn is_app_only(listing: &Value) -> bool {
    let callers = listing["_meta"]["ui"]["visibility"].as_array();
    callers.is_some_and(|callers| callers.iter().all(|caller| caller != "model"))
}

/// Whether the client will read a tool's `visibility`. Before 2025-06-18 a tool has no `_meta`.
pub(super) fn is_apps_host(request: &Envelope) -> bool {
    request.revision() >= Revision::V2025_06_18
        && request.client_capabilities()["extensions"][APPS_EXTENSION].is_object()
}

/// The views of a toolset's tools, where a bad one must harm no other tool.
#[derive(Default)]
pub(in crate::routing) struct ToolsetViews(BTreeMap<String, (View, Vec<Arc<Spec>>)>);

impl ToolsetViews {
    /// Notes a tool's view, and gives the bytes that it newly takes.
    pub(in crate::routing) fn add(&mut self, tool: &Arc<Spec>) -> Result<usize, String> {
        let Some(view) = &tool.view else { return Ok(0) };
        view.check()
            .map_err(|problem| format!("its view: {problem}"))?;
        let (first, tools) = (self.0.entry(view.uri.clone())).or_insert((view.clone(), Vec::new()));
        if first != view {
            return Err(DIFFERS.to_owned());
        }
        tools.push(tool.clone());
        Ok(
            if tools.len() == 1 || !Arc::ptr_eq(&first.html, &view.html) {
                view.html.len()
            } else {
                0
            },
        )
    }

    pub(in crate::routing) fn into_resources(
        self,
        policy: Policy,
    ) -> impl Iterator<Item = Resource> {
        (self.0.into_values()).map(move |(view, tools)| resource(view, access(tools, policy)))
    }
}

fn differs(view: &View) -> BuildError {
    BuildError::entry("view", &view.uri, DIFFERS)
}

fn serves(entries: &Entries, uri: &str) -> bool {
    entries.get(Kind::Resource, uri).is_some() || entries.templates_for(uri).next().is_some()
}

fn resource(view: View, access: Access) -> Resource {
    let html = view.html.clone();
    let mut resource = Resource::new(&view.uri, "", move || ready(html.to_string()));
    let spec = &mut resource.0.spec;
    spec.listing = view.listing.clone();
    spec.access = access;
    spec.view = Some(view);
    resource
}

/// A view must open for the callers of each of its tools, and must not give a hidden tool away.
fn access(tools: Vec<Arc<Spec>>, policy: Policy) -> Access {
    let rules = || tools.iter().map(|tool| &tool.access);
    let mut scopes = rules()
        .next()
        .map(|first| first.scopes.clone())
        .unwrap_or_default();
    scopes.retain(|scope| rules().all(|rule| rule.always_needs(scope)));
    let mut access = Access {
        scopes,
        public: rules().any(|rule| rule.public),
        ..Access::default()
    };
    let can_hide = |rule: &Access| {
        let needs_more = rule.scopes.iter().any(|it| !access.scopes.contains(it));
        !rule.predicates.is_empty() || (policy.hides_unauthorized && needs_more)
    };
    if rules().all(can_hide) {
        access.predicates.push(Arc::new(move |who| {
            (tools.iter()).any(|tool| tool.access.is_visible(Some(who), policy))
        }));
    }
    access
}
