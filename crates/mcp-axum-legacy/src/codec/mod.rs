//! Writes results, notifications and questions in the form that an older revision allows.

mod content;
mod form;
mod listing;

use mcp_axum::Error;
use mcp_axum::host::{Codec, Notification, ResultWriter};
use mcp_axum::operation::Outcome;
use mcp_axum_protocol::code;
use serde_json::Value;

use crate::Revision::{self, V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25};
use crate::json::{self, Object};
use crate::refusal::RESOURCE_NOT_FOUND;

/// Removes the members that came in after `revision`.
fn remove_newer(object: &mut Object, revision: Revision, since: &[(&str, Revision)]) {
    object.retain(|key| {
        !since
            .iter()
            .any(|(name, since)| *name == key && *since > revision)
    });
}

struct Older(Revision);

pub(crate) fn of(revision: Revision) -> &'static dyn Codec {
    match revision {
        V2024_11_05 => &Older(V2024_11_05),
        V2025_03_26 => &Older(V2025_03_26),
        V2025_06_18 => &Older(V2025_06_18),
        _ => &Older(V2025_11_25),
    }
}

impl Codec for Older {
    fn revision(&self) -> Revision {
        self.0
    }

    fn write_result(
        &self,
        mut outcome: Outcome,
        result: &mut ResultWriter<'_>,
    ) -> Result<(), Error> {
        content::adapt(&mut outcome, self.0).map_err(Error::internal)?;
        result.outcome(outcome)
    }

    fn list_entry(&self, method: &str, entry: &str) -> Option<String> {
        let mut members = Object::parse(entry)?;
        match method {
            "tools/list" => listing::tool(&mut members, self.0),
            "prompts/list" => listing::prompt(&mut members, self.0),
            _ => listing::resource(&mut members, self.0),
        }
        Some(json::text(&members)).filter(|adapted| adapted != entry)
    }
}

/// The error of a `resources/read`.
pub(crate) fn read_error(error: Error) -> Error {
    let names_uri = error.data().is_some_and(|data| data.get("uri").is_some());
    match names_uri && error.code() == code::INVALID_PARAMS {
        true => error.with_code(RESOURCE_NOT_FOUND),
        false => error,
    }
}

pub(crate) fn notification(notification: &Notification, revision: Revision) -> String {
    if revision >= V2025_03_26 || notification.progress().is_none() {
        return notification.to_message();
    }
    let mut params = Object::parse(notification.params()).unwrap_or_default();
    params.remove("message");
    json::notification(notification.method(), params)
}

/// The result of `initialize`, from that of `server/discover`.
pub(crate) fn initialize_result(
    mut result: Object,
    server_info: &str,
    revision: Revision,
) -> Object {
    let mut info = Object::parse(server_info).unwrap_or_default();
    remove_newer(
        &mut info,
        revision,
        &[("title", V2025_06_18), ("icons", V2025_11_25)],
    );
    result.retain(|key| key == "capabilities" || key == "instructions");
    result.edit("capabilities", |capabilities| {
        capabilities.remove("extensions");
        remove_newer(capabilities, revision, &[("completions", V2025_03_26)]);
    });
    result
        .with("protocolVersion", revision.as_str())
        .with("serverInfo", info)
}

/// One of `inputRequests`, which goes out as a request with this id.
pub(crate) fn question(request: &mut Object, id: &str, revision: Revision) -> Result<(), Error> {
    let mut params: Object = request.get("params").unwrap_or_default();
    if request.is("method", "sampling/createMessage") {
        if revision < V2025_06_18 {
            params.edit("messages", |message| {
                if let Some(mut block) = message.get::<Value>("content") {
                    content::block(&mut block, revision);
                    message.set("content", block);
                }
            });
        }
    } else if params.is("mode", "url") {
        params.set("elicitationId", id);
    } else if request.is("method", "elicitation/create") && revision < V2025_11_25 {
        params.remove("mode");
        let schema = params.get("requestedSchema").unwrap_or_default();
        params.set("requestedSchema", form::simplify(schema, revision)?);
    }
    request.set("params", params);
    Ok(())
}
