//! A request's span, with the attributes of OpenTelemetry's conventions for MCP.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use http::Version;
use http::request::Parts;
use tracing::Span;
use tracing::field::Empty;

use crate::util::{digest, hex};
use crate::wire::{ClientAddress, Envelope, SERVED};

/// `method` is the request's, if the specification defines it.
pub(super) fn open(method: Option<&'static str>, envelope: &Envelope, parts: &Parts) -> Span {
    // The values are computed only if the span is enabled.
    let span = tracing::info_span!(
        "mcp",
        otel.name = method.unwrap_or("_OTHER"),
        otel.kind = "server",
        otel.status_code = Empty,
        mcp.method.name = shortened(envelope.method()),
        mcp.protocol.version = envelope.revision().as_str(),
        mcp.session.id = session(envelope, parts),
        jsonrpc.request.id = envelope.id().map(|id| shortened(id.trim_matches('"'))),
        gen_ai.operation.name = (method == Some("tools/call")).then_some("execute_tool"),
        gen_ai.tool.name = Empty,
        gen_ai.prompt.name = Empty,
        client.address = ClientAddress::find(&parts.extensions).map(|it| display(it.0)),
        client.port = client_port(parts),
        network.transport = transport(parts.version),
        network.protocol.name = "http",
        network.protocol.version = http_version(parts.version),
        rpc.response.status_code = Empty,
        "error.type" = Empty,
        trace_id = Empty,
    );
    if !span.is_disabled() {
        super::trace_context::join(&span, envelope);
        #[cfg(feature = "opentelemetry")]
        if let Some(uri) = envelope.name().filter(|_| method == Some("resources/read")) {
            trace_uri(&span, uri);
        }
    }
    span
}

/// Gives the URI that was read to the trace alone. As a field it would reach the log too, and a
/// template's variables are arguments.
#[cfg(feature = "opentelemetry")]
fn trace_uri(span: &Span, uri: &str) {
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    // A query or the user's part can hold a credential.
    let uri = uri.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = uri.split_at(uri.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().filter(|_| !scheme.is_empty());
    let user = authority
        .and_then(|it| it.rfind('@'))
        .map_or(0, |at| at + 1);
    let uri = [shortened(scheme), shortened(&rest[user..])].concat();
    span.set_attribute("mcp.resource.uri", uri);
}

/// A digest, since the id itself is all that guards an anonymous caller's session.
fn session(envelope: &Envelope, parts: &Parts) -> Option<String> {
    let id = parts.headers.get("mcp-session-id")?;
    (envelope.revision() < SERVED)
        .then(|| hex::encode(&digest::of(&[b"span", id.as_bytes()])[..16]))
}

/// Behind a proxy, the peer's port is not the client's.
fn client_port(parts: &Parts) -> Option<i64> {
    let ConnectInfo::<SocketAddr>(peer) = parts.extensions.get()?;
    let client = ClientAddress::find(&parts.extensions)?;
    (client.0 == peer.ip().to_canonical()).then(|| peer.port().into())
}

fn transport(version: Version) -> &'static str {
    match version {
        Version::HTTP_3 => "quic",
        _ => "tcp",
    }
}

fn http_version(version: Version) -> Option<&'static str> {
    match version {
        Version::HTTP_10 => Some("1.0"),
        Version::HTTP_11 => Some("1.1"),
        Version::HTTP_2 => Some("2"),
        Version::HTTP_3 => Some("3"),
        _ => None,
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(128)]
}
