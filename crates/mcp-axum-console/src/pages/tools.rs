//! Each tool as `tools/list` gives it to a model.

use askama::Template;
use mcp_axum::operations::ToolInfo;
use mcp_axum::{Error, Principal};
use serde_json::Value;

use super::html;
use crate::params::{Params, page};
use crate::show;
use crate::visit::Visit;

const ROWS: usize = 25;

#[derive(Template)]
#[template(path = "tools.html")]
struct Tools<'a> {
    visit: &'a Visit,
    params: &'a Params,
    total: usize,
    shown: Vec<ToolInfo>,
    next: Option<String>,
}

pub(super) async fn show(visit: &Visit) -> Result<String, Error> {
    let params = &visit.params;
    let viewer = viewer(visit);
    let mut tools = visit
        .in_turn(visit.operations.tools(viewer.as_ref()))
        .await?;
    let wanted = params.value("tool").to_lowercase();
    tools.retain(|tool| tool.name.to_lowercase().contains(&wanted));
    let total = tools.len();
    tools.retain(|tool| tool.name.as_str() > params.value("after"));
    let next = (tools.len() > ROWS).then(|| tools[ROWS - 1].name.clone());
    tools.truncate(ROWS);
    html(Tools {
        visit,
        params,
        total,
        shown: tools,
        next,
    })
}

/// The caller whose list is asked for. A tenant's admin cannot name one, since an app may pick
/// tools by the subject alone.
fn viewer(visit: &Visit) -> Option<Principal> {
    let params = &visit.params;
    let is_named = ["subject", "tenant", "scopes"]
        .iter()
        .any(|name| params.get(name).is_some());
    let who = Principal::builder(params.value("issuer"), params.value("subject"));
    let who = (params.get("tenant").into_iter()).fold(who, |who, tenant| who.tenant(tenant));
    let scopes = params
        .value("scopes")
        .split([' ', ','])
        .filter(|it| !it.is_empty());
    match is_named && visit.sees_all_tenants() {
        true => Some(who.scopes(scopes).build()),
        false => visit.operator.principal.clone(),
    }
}

/// The class and the words of what its annotations promise, with the protocol's defaults.
fn effect(tool: &ToolInfo) -> (&'static str, &'static str) {
    let hint = |name: &str| tool.listing["annotations"][name].as_bool();
    match (hint("readOnlyHint"), hint("destructiveHint")) {
        (Some(true), _) => ("good", "Read-only"),
        (_, Some(false)) => ("", "Writes"),
        _ => ("", "Writes, and may destroy"),
    }
}

struct Argument<'a> {
    name: &'a str,
    kind: String,
    is_required: bool,
    description: &'a str,
}

fn arguments(tool: &ToolInfo) -> Vec<Argument<'_>> {
    let schema = &tool.listing["inputSchema"];
    let properties = schema["properties"].as_object().into_iter().flatten();
    let required = schema["required"].as_array();
    let arguments = properties.map(|(name, property)| Argument {
        name,
        kind: match &property["type"] {
            Value::Array(all) => Vec::from_iter(all.iter().filter_map(Value::as_str)).join(" or "),
            one => one.as_str().unwrap_or_default().to_owned(),
        },
        is_required: required.is_some_and(|all| all.iter().any(|one| one == name)),
        description: property["description"].as_str().unwrap_or_default(),
    });
    arguments.collect()
}
