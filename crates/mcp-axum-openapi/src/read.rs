//! From what the user has to a JSON value.

use serde::Serialize;
use serde_json::Value;

use crate::Error;

/// How many nodes, and how many bytes of text, YAML aliases may add to a document.
const ALIASED_NODES: usize = 250_000;
const ALIASED_BYTES: usize = 32 << 20;

/// Twice this overflows a thread's stack in a debug build.
const DEPTH: usize = 64;

pub(crate) fn read(document: impl Serialize) -> Result<Value, Error> {
    let document = match serde_json::to_value(document) {
        Ok(Value::String(text)) => parse(text.trim_start_matches('\u{feff}'))?,
        Ok(value) => value,
        Err(error) => return Err(Error::document("#", error)),
    };
    check_version(&document)?;
    Ok(document)
}

fn parse(text: &str) -> Result<Value, Error> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| {
            let place = format!("line {} column {}", error.line(), error.column());
            let problem = error.to_string().replace(&format!(" at {place}"), "");
            Error::document(place, problem)
        });
    }
    // The text is in memory already, so its length is no danger. Only what aliases add is.
    let nodes = text.len() + ALIASED_NODES;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: nodes,
            max_events: 2 * nodes,
            max_aliases: nodes,
            max_anchors: nodes,
            max_total_scalar_bytes: text.len() + ALIASED_BYTES,
            max_depth: DEPTH,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: ALIASED_NODES },
        // OpenAPI is YAML 1.2, where `on`, `no` and `y` are text.
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let place = error.location().map_or_else(
            || "#".to_owned(),
            |at| format!("line {} column {}", at.line(), at.column()),
        );
        Error::document(place, error)
    })
}

fn check_version(document: &Value) -> Result<(), Error> {
    // Without quotes, YAML reads `3.1` as a number.
    let version = document["openapi"].to_string();
    let problem = match version.trim_matches('"').split('.').next() {
        Some("3") => return Ok(()),
        _ if document.is_string() => {
            "this is not a document; if it is a file's name, give the file's text".to_owned()
        }
        _ if document.get("swagger").is_some() => {
            "this is Swagger 2.0; convert it to OpenAPI 3.0 or 3.1".to_owned()
        }
        Some("null") => "the version is missing; it must be 3.0 or 3.1".to_owned(),
        _ => format!("the version is {version}; it must be 3.0 or 3.1"),
    };
    Err(Error::document("#/openapi", problem))
}
