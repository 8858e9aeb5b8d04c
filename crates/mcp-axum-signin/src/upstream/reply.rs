//! Asking the provider for JSON.

use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderValue, Response};
use mcp_axum_outbound::Error;
use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

pub(super) fn accept_json() -> HeaderMap {
    HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))])
}

pub(super) fn authorized(credentials: &str) -> Result<HeaderMap, String> {
    let mut value = HeaderValue::from_str(credentials).map_err(|error| error.to_string())?;
    value.set_sensitive(true);
    let mut headers = accept_json();
    headers.insert(AUTHORIZATION, value);
    Ok(headers)
}

pub(super) fn text<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

/// Of a failure only the error code is quoted, since the rest could echo a secret.
pub(super) fn object(url: &str, reply: Result<Response<Vec<u8>>, Error>) -> Result<Object, String> {
    let reply = reply.map_err(|error| format!("{url}: {error}"))?;
    let status = reply.status();
    let object: Object = serde_json::from_slice(reply.body())
        .map_err(|_| format!("{url} answered {status}, with no JSON object"))?;
    // GitHub gives its errors the status 200.
    match text(&object, "error") {
        None if status.is_success() => Ok(object),
        code => Err(format!(
            "{url} answered {status} {}",
            code.unwrap_or_default()
        )),
    }
}
