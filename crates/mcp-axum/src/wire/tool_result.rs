//! A tool's result as bytes. Most of a large one is plain text that needs no escapes.

use std::io;

use mcp_axum_protocol::ToolResult;
use serde::Serializer as _;
use serde_json::Serializer;
use serde_json::ser::Formatter;

use super::plain::copy_plain;

/// Writes what `ToolResult` serializes to, less its `_meta`.
pub(super) fn write(buffer: &mut Vec<u8>, result: &ToolResult) -> serde_json::Result<()> {
    buffer.extend_from_slice(br#"{"content":["#);
    for (place, block) in result.content.iter().enumerate() {
        if place > 0 {
            buffer.push(b',');
        }
        match block.as_bare_text() {
            Some(text) => {
                buffer.extend_from_slice(br#"{"type":"text","text":"#);
                write_string(buffer, text.as_bytes())?;
                buffer.push(b'}');
            }
            None => serde_json::to_writer(&mut *buffer, block)?,
        }
    }
    buffer.push(b']');
    if let Some(json) = &result.structured_content {
        buffer.extend_from_slice(br#","structuredContent":"#);
        buffer.extend_from_slice(json.get().as_bytes());
    }
    if result.is_error {
        buffer.extend_from_slice(br#","isError":true"#);
    }
    buffer.push(b'}');
    Ok(())
}

/// The same, for a result whose text and structured content are both `json`.
pub(super) fn write_json(buffer: &mut Vec<u8>, json: &[u8]) -> serde_json::Result<()> {
    buffer.extend_from_slice(br#"{"content":[{"type":"text","text":"#);
    write_string(buffer, json)?;
    buffer.extend_from_slice(br#"}],"structuredContent":"#);
    buffer.extend_from_slice(json.trim_ascii());
    buffer.push(b'}');
    Ok(())
}

/// Writes UTF-8 as a JSON string. serde_json looks at a byte at a time, so it is given only the
/// rare characters.
pub(crate) fn write_string(buffer: &mut Vec<u8>, mut bytes: &[u8]) -> serde_json::Result<()> {
    buffer.push(b'"');
    while let Some((&byte, rest)) = copy_plain(buffer, bytes).split_first() {
        match byte {
            b'\n' => buffer.extend_from_slice(br"\n"),
            b'"' | b'\\' => buffer.extend_from_slice(&[b'\\', byte]),
            _ => Serializer::with_formatter(&mut *buffer, Unquoted).serialize_char(byte.into())?,
        }
        bytes = rest;
    }
    buffer.push(b'"');
    Ok(())
}

struct Unquoted;

impl Formatter for Unquoted {
    fn begin_string<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn end_string<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }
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
        fn a_tool_result_is_written_as_serde_writes_it(text in r#"([a-zé\u{2028}😀]{0,70}[\x00-\x7f]{0,3}){0,6}"#, is_error: bool, structured: bool) {
            let mut result = if structured { ToolResult::json(&text).unwrap() } else { ToolResult::default() };
            result.content.extend([Content::text(&text), Content::text(&text).meta("a", 1), Content::image(&text, "image/png")]);
            result.is_error = is_error;
            let mut written = Vec::new();
            write(&mut written, &result).unwrap();
            prop_assert_eq!(written, serde_json::to_vec(&result).unwrap());
        }
    }
}
