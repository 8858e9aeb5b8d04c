//! Turns a call by name into a call of its target, before anything is checked, counted or logged.
//! So a tool has one path, however it is called.

use http::HeaderValue;
use http::request::Parts;
use mcp_axum_protocol::header;
use serde_json::{Value, json};

use super::path::Request;
use super::resolve::Target;
use super::{Server, arguments};
use crate::config::{Kind, SearchRole};
use crate::error::Error;
use crate::routing::UrlFilter;
use crate::wire::Envelope;

/// The name of the tool that calls the read-only tools, or of the one that calls the others.
pub(crate) fn caller(read_only: bool) -> &'static str {
    match read_only {
        true => "call_read_tool",
        false => "call_write_tool",
    }
}

/// If this is a call by name, says whether it came through the read-only tool.
pub(super) fn reroute(
    server: &Server,
    url_filter: &UrlFilter,
    request: &mut Request,
) -> Result<Option<bool>, Error> {
    let Request {
        parts,
        envelope,
        who,
        ..
    } = request;
    let name = envelope
        .name()
        .filter(|_| envelope.method() == "tools/call");
    let Some(read_only) = [true, false]
        .into_iter()
        .find(|it| name == Some(caller(*it)))
    else {
        return Ok(None);
    };
    let who = who.as_ref();
    let shared = server.catalogue.entries();
    let view = server.catalogue.view(&shared, url_filter, who);
    let found = view.find(Kind::Tool, caller(read_only));
    let Some(entry) = found.filter(|entry| entry.spec.role == SearchRole::Calls) else {
        return Ok(None);
    };
    let mut given = arguments::read(
        &server.runtime,
        entry,
        &parts.headers,
        envelope,
        who,
        Value::Null,
        false,
    )?
    .arguments;
    let arguments = Some(given["arguments"].take()).filter(Value::is_object);
    let arguments = arguments.map(|read| as_written(envelope.raw_arguments()).unwrap_or(read));
    let target = given["name"].as_str().unwrap_or_default().trim();
    *envelope = envelope.as_call_of(target, &arguments.unwrap_or_else(|| json!({})))?;
    address_to(envelope, parts)?;
    Ok(Some(read_only))
}

/// Makes the head of a request agree with the call that takes its place.
pub(super) fn address_to(call: &Envelope, parts: &mut Parts) -> Result<(), Error> {
    let name = header::encode(call.name().unwrap_or_default());
    parts.headers.insert(
        header::NAME,
        HeaderValue::try_from(&*name).map_err(Error::internal)?,
    );
    parts.extensions.insert(call.clone());
    Ok(())
}

/// The target's arguments, once they are checked. Reading made `2` of `2.0`, which is not `"2"`.
fn as_written(call: &str) -> Option<Value> {
    let mut call: Value = serde_json::from_str(call).ok()?;
    let arguments = match call.get_mut("arguments")?.take() {
        Value::String(json) => serde_json::from_str(&json).ok()?,
        other => other,
    };
    Some(arguments).filter(Value::is_object)
}

/// Refuses a target that the calling tool's hints would not be true of. The target is an argument
/// that the model chose, so the model reads what is wrong with it.
pub(super) fn check(
    found: Result<Target<'_>, Error>,
    through_read_only: bool,
) -> Result<Target<'_>, Error> {
    let refusal = |problem: String, reason| Error::refused_input(problem).with_reason(reason);
    let found = found.and_then(|target| match target.entry.filter(|tool| tool.app_only) {
        Some(tool) => Err(Error::unknown(format!("unknown tool: {}", tool.spec.name))),
        None => Ok(target),
    });
    let target = found
        .map_err(|error| refusal(format!("{error}. Search for the tool first."), "unknown"))?;
    let problem = match target.entry {
        Some(tool) if !tool.is_called_by_name() => {
            format!(
                "`{}` cannot be called by name. Call it directly.",
                tool.spec.name
            )
        }
        Some(tool) if tool.read_only != through_read_only => {
            let effect = if tool.read_only {
                "only reads"
            } else {
                "may write"
            };
            format!(
                "`{}` {effect}, so call it with `{}`.",
                tool.spec.name,
                caller(tool.read_only)
            )
        }
        _ => return Ok(target),
    };
    Err(refusal(problem, "invalid_arguments"))
}
