//! Reads the envelope of a message that is written in the usual way, in a third of serde's time.
//!
//! It refuses nothing. Outside the arguments' values, it gives up at an escape, a fraction, a
//! repeated or null member and any fault, and leaves the verdict to `Message::parse`.

use mcp_axum_protocol::meta;
use serde_json::Value;

use super::Members;
use super::reader::{Reader, once};

/// Fills the empty `found`, and gives the arguments.
pub(crate) fn skim<'a>(body: &'a [u8], found: &mut Members<'a>) -> Option<Option<Value>> {
    let mut reader = Reader::new(body)?;
    let (mut version, mut method, mut params) = (None, None, None);
    reader.object(|reader, key| match key {
        "jsonrpc" => once(&mut version, reader.string()?),
        "method" => once(&mut method, reader.string()?),
        "id" => reader.keep(&mut found.id),
        "params" => once(&mut params, read_params(reader, found)?),
        _ => reader.skip(),
    })?;
    found.method = method?.into();
    let is_id = |id: &str| matches!(id.as_bytes()[0], b'"' | b'-' | b'0'..=b'9');
    (reader.peek().is_none() && version? == "2.0" && found.id.is_none_or(is_id))
        .then(|| params.flatten())
}

fn read_params<'a>(reader: &mut Reader<'a>, found: &mut Members<'a>) -> Option<Option<Value>> {
    let (mut arguments, mut meta) = (None, None);
    reader.object(|reader, key| match key {
        "name" => reader.keep(&mut found.name),
        "arguments" => once(&mut arguments, reader.arguments()?),
        "_meta" => once(&mut meta, read_meta(reader, found)?),
        "uri" => reader.keep(&mut found.uri),
        "taskId" => reader.keep(&mut found.task_id),
        "cursor" => reader.keep(&mut found.cursor),
        "requestState" => reader.keep(&mut found.request_state),
        "inputResponses" => reader.keep(&mut found.input_responses),
        _ => reader.skip(),
    })?;
    Some(arguments)
}

fn read_meta<'a>(reader: &mut Reader<'a>, found: &mut Members<'a>) -> Option<()> {
    let mut level = None;
    reader.object(|reader, key| match key {
        meta::PROTOCOL_VERSION => reader.keep(&mut found.protocol_version),
        meta::CLIENT_CAPABILITIES => reader.keep(&mut found.capabilities),
        meta::LOG_LEVEL => reader.keep(&mut level),
        "progressToken" => reader.keep(&mut found.progress_token),
        "traceparent" => reader.keep(&mut found.traceparent),
        "tracestate" => reader.keep(&mut found.tracestate),
        _ => reader.skip(),
    })?;
    found.log_level = level.map(serde_json::from_str).transpose().ok()?;
    Some(())
}

#[cfg(test)]
mod tests {
    use mcp_axum_protocol::Message;

    use super::*;
    use crate::schema::StrictValue;
    use crate::wire::edits::count_taken;

    const MESSAGES: [&str; 3] = [
        r#"{"jsonrpc":"2.0","id":10,"method":"tools/call","params":{"name":"é","arguments":{"a":[1.5,"\n"],"b":"é\"\\","c":"\u00e9","d":2.0,"e":7,"f":999999999999999999,"g":18446744073709551615},"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"a":[true,null,-1]}}}}"#,
        r#" { "params": {"uri": "u", "taskId": "t", "cursor": "c", "requestState": "s", "inputResponses": {}, "x": [[], 0]}, "method": "m", "id": "i", "jsonrpc": "2.0", "y": false } "#,
        r#"{"jsonrpc":"2.0","method":"n","params":{"_meta":{"io.modelcontextprotocol/logLevel":"info","progressToken":7,"traceparent":"p","tracestate":"s"}}}"#,
    ];
    const PIECES: [&str; 30] = [
        "",
        "",
        " ",
        "\n",
        "\u{c}",
        "\"",
        "\\",
        ",",
        ":",
        "{",
        "}",
        "[",
        "]",
        "0",
        "-",
        ".5",
        "e9",
        "null",
        "é",
        "\0",
        r#""id":1,"#,
        r#""id":null,"#,
        r#""name":"b","#,
        r#""n\u0061me":"b","#,
        r#""_meta":{},"#,
        r#""params":{},"#,
        r#""arguments":{},"#,
        r#""method":"b","#,
        r#""b":1,"#,
        r#""$serde_json::private::RawValue":"1","#,
    ];

    /// Whether it was skimmed. If so, serde must read the same.
    fn agrees(body: &[u8]) -> bool {
        let mut found = Members::default();
        let Some(arguments) = skim(body, &mut found) else {
            return false;
        };
        let message = Message::<StrictValue>::parse_with_arguments(body);
        let (members, read) = Members::of(message.expect("serde reads what was skimmed"));
        assert_eq!((found, arguments), (members, read.map(|read| read.0)));
        true
    }

    #[test]
    fn what_is_skimmed_is_what_serde_reads() {
        assert!(MESSAGES.iter().all(|message| agrees(message.as_bytes())));
        let skimmed = count_taken(30_000, &MESSAGES, &PIECES, agrees);
        assert!((3_000..27_000).contains(&skimmed), "{skimmed}");
    }
}
