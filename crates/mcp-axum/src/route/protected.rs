//! The parameters that no argument may set.

use super::App;
use super::parameter::{Parameter, Place};
use crate::auth::is_credential;

/// Whether a caller may choose its value.
pub(super) fn is_offered(parameter: &Parameter, app: &App) -> bool {
    // Some servers read `_` in a header's name as `-`.
    let name = parameter.name.to_ascii_lowercase().replace('_', "-");
    match parameter.place {
        _ if parameter.hidden => false,
        Place::Path => true,
        Place::Query => !is_query_credential(&name),
        Place::Header => {
            !(is_credential(&name)
                || is_reserved(&name)
                || app.passes(&name)
                || app.passes(&parameter.name))
        }
    }
}

/// A header that frames or routes a request, or in which a proxy says who sent it.
pub(super) fn is_reserved(name: &str) -> bool {
    const NAMES: [&str; 18] = [
        "accept",
        "accept-encoding",
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "expect",
        "host",
        "keep-alive",
        "origin",
        "te",
        "traceparent",
        "tracestate",
        "trailer",
        "transfer-encoding",
        "upgrade",
        "via",
        "x-host",
    ];
    const PARTS: [&str; 12] = [
        "forwarded",
        "proxy-",
        "client-ip",
        "connecting-ip",
        "real-ip",
        "originating-ip",
        "external-address",
        "viewer-address",
        "remote-",
        "x-original-",
        "x-rewrite-",
        "method-override",
    ];
    NAMES.contains(&name) || PARTS.iter().any(|part| name.contains(part))
}

pub(super) fn is_query_credential(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['-', '_'], "");
    matches!(&*letters, "accesstoken" | "apikey")
}

/// For a parameter that is not offered: says so if it is required, and nothing would send it.
pub(super) fn warn_if_unsent(parameter: &Parameter, path: &str, app: &App) {
    let name = parameter.name.as_str();
    let is_ours = ["accept", "content-type", "content-length", "host"]
        .iter()
        .any(|ours| name.eq_ignore_ascii_case(ours));
    if parameter.required && !is_ours && !app.passes(name) && !app.acts_as_caller() {
        tracing::warn!(
            path,
            parameter = name,
            "a required parameter cannot be an argument; send it with `pass_header`, `fix` or `act_as`"
        );
    }
}
