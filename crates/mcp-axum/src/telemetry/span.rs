//! A request's span, with the attributes of OpenTelemetry's conventions for MCP.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use http::Version;
use http::request::Parts;
use tracing::Span;
use tracing::field::Empty;

use crate::util::digest;
use crate::util::text::truncated;
use crate::wire::{ClientAddress, Envelope, SERVED};

const LONGEST_VALUE: usize = 128;

/// `method` is the request's, if the specification defines it.
pub(super) fn open(method: Option<&'static str>, envelope: &Envelope, parts: &Parts) -> Span {
    // The values are computed only if the span is enabled.
    let span = tracing::info_span!(
        "mcp",
        otel.name = method.unwrap_or("_OTHER"),
        otel.kind = "server",
        otel.status_code = Empty,
        mcp.method.name = truncated(envelope.method(), LONGEST_VALUE),
        mcp.protocol.version = envelope.revision().as_str(),
        mcp.session.id = session(envelope, parts),
        jsonrpc.request.id = envelope
            .id()
            .map(|id| truncated(id.trim_matches('"'), LONGEST_VALUE)),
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
    let pieces = [scheme, &rest[user..]].map(|piece| truncated(piece, LONGEST_VALUE));
    span.set_attribute("mcp.resource.uri", pieces.concat());
}

/// A digest, since the id itself is all that guards an anonymous caller's session.
fn session(envelope: &Envelope, parts: &Parts) -> Option<String> {
    let id = parts.headers.get("mcp-session-id")?;
    (envelope.revision() < SERVED).then(|| digest::short(&[b"span", id.as_bytes()]))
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
