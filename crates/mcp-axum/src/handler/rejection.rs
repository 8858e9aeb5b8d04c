//! What to tell the author of a tool whose handler was written for a route.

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

pub(crate) fn use_a_route(extractor: &str) -> String {
    format!(
        "the tool's handler takes `{extractor}`, which reads the endpoint's URL and not the arguments; \
         take `Json<T>`, or expose the handler's route with `Tool::route` or `mcp-axum-openapi`"
    )
}

/// The error for an extractor's rejection. A URL with nothing to extract is the author's mistake.
pub(super) fn rejected(error: Error, type_name: &str, call: &Call, parts: &Parts) -> Error {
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
