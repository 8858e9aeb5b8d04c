//! Writes JSON text in pieces, so that an id or a stored page is copied and not serialized again.

use mcp_axum_protocol::{ToolResult, escape_line_breaks, write_string};

pub(super) fn append(buffer: &mut Vec<u8>, parts: &[&str]) {
    for part in parts {
        buffer.extend_from_slice(part.as_bytes());
    }
}

/// Writes a member's name into an object that has no closing brace yet.
pub(super) fn start_member(buffer: &mut Vec<u8>, name: &str) {
    if buffer.last() != Some(&b'{') {
        buffer.push(b',');
    }
    append(buffer, &["\"", name, "\":"]);
}

/// Writes what `ToolResult` serializes to, less its `_meta`.
pub(super) fn write_tool_result(
    buffer: &mut Vec<u8>,
    result: &ToolResult,
) -> serde_json::Result<()> {
    buffer.extend_from_slice(br#"{"content":["#);
    for (place, block) in result.content.iter().enumerate() {
        if place > 0 {
            buffer.push(b',');
        }
        match block.as_bare_text() {
            Some(text) => {
                buffer.extend_from_slice(br#"{"type":"text","text":"#);
                write_string(buffer, text);
                buffer.push(b'}');
            }
            None => serde_json::to_writer(&mut *buffer, block)?,
        }
    }
    buffer.push(b']');
    if let Some(json) = &result.structured_content {
        append(buffer, &[r#","structuredContent":"#, json.get()]);
    }
    if result.is_error {
        buffer.extend_from_slice(br#","isError":true"#);
    }
    buffer.push(b'}');
    Ok(())
}

const EVENT_START: &[u8] = b"event: message\ndata: ";
/// What an event adds to its message.
pub(super) const EVENT_BYTES: usize = EVENT_START.len() + 2;

/// Writes one message as one server-sent event of one line.
pub(crate) fn write_event(buffer: &mut Vec<u8>, message: &[u8]) {
    let escaped = escape_line_breaks(message);
    let message = escaped.as_deref().unwrap_or(message);
    buffer.reserve(EVENT_BYTES + message.len());
    buffer.extend_from_slice(EVENT_START);
    // In JSON a raw line break can only be white space, which a handler's `RawValue` may have.
    buffer.extend(message.iter().map(|&byte| match byte {
        b'\n' | b'\r' => b' ',
        byte => byte,
    }));
    buffer.extend_from_slice(b"\n\n");
}

#[cfg(test)]
mod tests {
    use mcp_axum_protocol::Content;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_tool_result_is_written_as_serde_writes_it(text in r#"([a-zé\u{2028}😀]{0,70}[\x00-\x7f]{0,3}){0,6}"#, times in 1..40_usize, is_error: bool, structured: bool) {
            let text = text.repeat(times);
            let mut result = if structured { ToolResult::json(&text).unwrap() } else { ToolResult::default() };
            result.content.extend([Content::text(&text), Content::text(&text).meta("a", 1), Content::image(&text, "image/png")]);
            result.is_error = is_error;
            let mut written = Vec::new();
            write_tool_result(&mut written, &result).unwrap();
            prop_assert_eq!(written, serde_json::to_vec(&result).unwrap());
        }
    }
}
