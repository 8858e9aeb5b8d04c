//! From what the user has to a JSON value.

use serde::Serialize;
use serde_json::Value;

use crate::{Error, syntax_error, yaml};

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
    let start = text.trim_start();
    // YAML can start with a brace too, and then has no quotes around its keys.
    let is_json = start
        .strip_prefix('{')
        .is_some_and(|rest| !rest.trim_start().starts_with(char::is_alphabetic));
    if is_json || start.starts_with("//") || start.starts_with("/*") {
        return serde_json::from_str(text).map_err(|error| syntax_error::in_json(text, &error));
    }
    if start.starts_with('<') {
        return Err(Error::document(
            "line 1 column 1",
            "this is HTML or XML, such as a page about the document; give its JSON or YAML",
        ));
    }
    yaml::parse(text)
}

fn check_version(document: &Value) -> Result<(), Error> {
    // Without quotes, YAML reads `3.1` as a number.
    let version = document["openapi"].to_string();
    let problem = match version.trim_matches('"').split('.').next() {
        Some("3") => return Ok(()),
        _ if document.is_string() => {
            "this is not a document; if it is a file's name, give the file's text".to_owned()
        }
        _ if document.is_null() => "the document is empty".to_owned(),
        _ if document[0].is_u64() => {
            "this is a list of numbers; if it is a file's bytes, give its text".to_owned()
        }
        _ if document.get("swagger").is_some() => {
            "this is Swagger 2.0; convert it to OpenAPI 3.0, 3.1 or 3.2".to_owned()
        }
        Some("null") => "the version is missing; it must be 3.0, 3.1 or 3.2".to_owned(),
        _ => format!("the version is {version}; it must be 3.0, 3.1 or 3.2"),
    };
    Err(Error::document("#/openapi", problem))
}
