//! What to tell the author of a tool whose handler needs an HTTP request that it does not get.

use http::StatusCode;
use http::request::Parts;
use mcp_axum_protocol::code;

use crate::call::Call;
use crate::error::{Delivery, Error};

/// The short name of an extractor that reads the URL, from the name of its type.
pub(crate) fn url_extractor(type_name: &str) -> Option<&'static str> {
    let is_named =
        |name: &&str| type_name.starts_with("axum") && type_name.contains(&format!("::{name}<"));
    ["Path", "Query"].into_iter().find(is_named)
}

/// The short name of an extractor that has nothing to give in a later run of a task.
pub(crate) fn request_extractor(type_name: &str) -> Option<&'static str> {
    const NAMES: [&str; 12] = [
        "HeaderMap",
        "TypedHeader",
        "CookieJar",
        "Parts",
        "Uri",
        "OriginalUri",
        "Path",
        "Query",
        "RawQuery",
        "ConnectInfo",
        "ClientAddress",
        "SubjectToken",
    ];
    let outer = type_name
        .trim_start_matches("core::option::Option<")
        .split(['<', '>'])
        .next()?;
    let is_known = ["http::", "axum", "mcp_axum"]
        .iter()
        .any(|krate| outer.starts_with(krate));
    NAMES
        .into_iter()
        .find(|name| is_known && outer.rsplit("::").next() == Some(name))
}

pub(crate) fn use_a_route(extractor: &str) -> String {
    format!(
        "the tool's handler takes `{extractor}`, which reads the endpoint's URL and not the arguments; \
         take `Json<T>`, or expose the handler's route with `Tool::route` or `mcp-axum-openapi`"
    )
}

/// The error for an extractor's rejection. A URL with nothing to extract is the author's mistake.
pub(super) fn rejected(error: Error, type_name: &str, call: &Call, parts: &Parts) -> Error {
    if call.spec.as_ref().is_some_and(|spec| spec.resumable) {
        tracing::warn!(
            "`{type_name}` failed in a resumable tool, whose extractors see no headers and no extensions of the HTTP request: {error:?}"
        );
    }
    let extractor = url_extractor(type_name).filter(|extractor| match *extractor {
        "Query" => parts.uri.query().is_none(),
        _ => error.status().is_server_error(),
    });
    match extractor.filter(|_| call.envelope.method() == "tools/call") {
        Some(extractor) => {
            let status = StatusCode::INTERNAL_SERVER_ERROR;
            Error::new(
                Delivery::InBand,
                status,
                code::INTERNAL_ERROR,
                use_a_route(extractor),
            )
            .with_detail(format_args!("{error:?}"))
        }
        None => error,
    }
}
