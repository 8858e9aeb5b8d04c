//! Joins a call's span to the W3C trace context in its `_meta`.

use tracing::Span;

use crate::wire::Envelope;

pub(super) fn join(span: &Span, envelope: &Envelope) {
    let Some((parent, _state)) = envelope.trace_context() else {
        return;
    };
    let Some((trace_id, _span_id, _flags)) = split(&parent) else {
        return;
    };
    span.record("trace_id", trace_id);
    #[cfg(feature = "opentelemetry")]
    set_parent(span, [trace_id, _span_id, _flags], &_state);
}

/// From the request's `_meta`, or else its header.
pub(crate) fn trace_id(envelope: &Envelope, headers: &http::HeaderMap) -> Option<String> {
    const HEADER: http::HeaderName = http::HeaderName::from_static("traceparent");
    let id = |parent: &str| Some(split(parent)?.0.to_ascii_lowercase());
    match envelope.trace_context() {
        Some((parent, _)) => id(&parent),
        None => id(headers.get(HEADER)?.to_str().ok()?),
    }
}

/// The trace id, parent id and flags.
fn split(traceparent: &str) -> Option<(&str, &str, &str)> {
    let mut fields = traceparent.trim().split('-');
    let mut field = |length| {
        fields.next().filter(|field| {
            field.len() == length && field.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    };
    let (version, trace_id, span_id, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
    let is_set = |id: &str| id.bytes().any(|digit| digit != b'0');
    (version != "ff" && is_set(trace_id) && is_set(span_id)).then_some((trace_id, span_id, flags))
}

#[cfg(feature = "opentelemetry")]
fn set_parent(span: &Span, [trace_id, span_id, flags]: [&str; 3], state: &str) -> Option<()> {
    use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId};
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?) & TraceFlags::SAMPLED;
    let state = Some(state)
        .filter(|state| state.len() <= 512)
        .and_then(|state| state.parse().ok())
        .unwrap_or_default();
    let remote = SpanContext::new(
        TraceId::from_hex(trace_id).ok()?,
        SpanId::from_hex(span_id).ok()?,
        flags,
        true,
        state,
    );
    span.set_parent(opentelemetry::Context::new().with_remote_span_context(remote))
        .ok()
}
