//! What is turned off, and the forms that turn things off and on.

use askama::Template;
use mcp_axum::Error;
use mcp_axum::operations::{Switch, SwitchInfo, Target};

use super::html;
use crate::params::{Params, page};
use crate::show;
use crate::visit::Visit;

const ROWS: usize = 50;

/// A form that turns off one kind of thing.
struct Form {
    /// Also the name of the field that says which one, if it has a `label`.
    kind: &'static str,
    title: &'static str,
    about: &'static str,
    label: Option<&'static str>,
}

const TOOL: Form = Form {
    kind: "tool",
    title: "A tool",
    about: "It leaves the list of tools, and its calls are refused.",
    label: Some("Tool"),
};
const WRITES: Form = Form {
    kind: "writes",
    title: "All writes",
    about: "Only read-only tools go on working.",
    label: None,
};
const CLIENT: Form = Form {
    kind: "client",
    title: "A client",
    about: "Its calls are refused, whoever it acts for.",
    label: Some("Client id"),
};
const TENANT: Form = Form {
    kind: "tenant",
    title: "A tenant",
    about: "Every call of its agents is refused.",
    label: Some("Tenant"),
};
const OWN_TENANT: Form = Form {
    kind: "tenant",
    title: "Everything",
    about: "Every call of your agents is refused.",
    label: None,
};

#[derive(Template)]
#[template(path = "switches.html")]
struct Switches<'a> {
    visit: &'a Visit,
    off: Vec<SwitchInfo>,
    paging: Params,
    next: Option<String>,
    forms: [Form; 4],
    ticket: String,
}

pub(super) async fn show(visit: &Visit) -> Result<String, Error> {
    let tenant = if visit.sees_all_tenants() {
        TENANT
    } else {
        OWN_TENANT
    };
    let mut all = visit.switches().await?;
    // No tenant can bury the switches that are for everyone.
    all.sort_by_key(|each| each.switch.tenant_name().is_some());
    let asked = visit.params.value("after").parse().ok();
    let start = asked.filter(|start| *start < all.len()).unwrap_or(0);
    html(Switches {
        visit,
        paging: page("switches").with("after", visit.params.value("after")),
        next: (start + ROWS < all.len()).then(|| (start + ROWS).to_string()),
        off: all.into_iter().skip(start).take(ROWS).collect(),
        forms: [TOOL, WRITES, CLIENT, tenant],
        ticket: visit.ticket()?,
    })
}

impl Switches<'_> {
    /// What a link or a refused form has filled in.
    fn typed(&self, form: &Form, field: &str) -> &str {
        match self.visit.params.value("off") == form.kind {
            true => self.visit.params.value(field),
            false => "",
        }
    }
}

pub(super) async fn change(visit: &Visit, form: &Params) -> Result<&'static str, Error> {
    if let Some(switch) = form.get("on") {
        let switch = serde_json::from_str(switch).map_err(|_| Error::not_found("Switch"))?;
        let was_off = visit.operations.turn_on(switch).await?;
        return Ok(if was_off { "on" } else { "already" });
    }
    let required = |field, what| {
        form.get(field)
            .ok_or_else(|| Error::invalid(format!("Give {what}.")))
    };
    let tenant = form.get("tenant").or(visit.operations.tenant());
    let switch = match form.value("off") {
        "tool" => Switch::tool(required("tool", "the tool's name")?),
        "writes" => Switch::writes(),
        "client" => Switch::client(required("client", "the client's id")?),
        "tenant" => {
            Switch::tenant(tenant.map_or_else(|| required("tenant", "the tenant's name"), Ok)?)
        }
        _ => return Err(Error::not_found("Switch")),
    };
    let switch = tenant.into_iter().fold(switch, Switch::for_tenant);
    visit
        .operations
        .turn_off(switch, form.value("reason"))
        .await?;
    Ok("off")
}

fn encoded(switch: &Switch) -> String {
    serde_json::to_string(switch).unwrap_or_default()
}
