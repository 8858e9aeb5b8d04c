//! From what the user has to a JSON value.

use serde::Serialize;
use serde_json::Value;

use crate::{Error, yaml};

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
    if !text.trim_start().starts_with('{') {
        return yaml::parse(text);
    }
    serde_json::from_str(text).map_err(|error| {
        let place = format!("line {} column {}", error.line(), error.column());
        let problem = error.to_string().replace(&format!(" at {place}"), "");
        Error::document(place, problem)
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
