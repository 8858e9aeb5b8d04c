//! JSON-RPC messages and server-sent events, as bytes.

use bytes::Bytes;
use mcp_axum_protocol::escape_line_breaks;
use mcp_axum_protocol::meta::{SERVER_INFO, SUBSCRIPTION_ID};
use serde::Serialize;

use super::{Outcome, Payload, tool_result};
use crate::error::Error;

/// The size from which a serialized result is sent as it is, and not copied.
const SPLICE_FROM: usize = 4096;

/// A finished JSON-RPC message.
pub(crate) struct Message {
    pub(crate) text: Vec<u8>,
    /// A long run that is serialized already, such as a list's page, and its place in `text`.
    pub(crate) splice: Option<(usize, Bytes)>,
}

impl Message {
    /// The run is on one line already.
    fn on_one_line(self) -> Self {
        let Some(text) = escape_line_breaks(&self.text) else {
            return self;
        };
        let moved =
            |at: usize| escape_line_breaks(&self.text[..at]).map_or(at, |start| start.len());
        let splice = self.splice.map(|(at, run)| (moved(at), run));
        Self { text, splice }
    }

    pub(crate) fn into_vec(self) -> Vec<u8> {
        match self.splice {
            Some((at, run)) => [&self.text[..at], &run, &self.text[at..]].concat(),
            None => self.text,
        }
    }
}

fn append(buffer: &mut Vec<u8>, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| buffer.extend_from_slice(part.as_bytes()));
}

/// Takes the closing brace off the object that `buffer` ends with, ready for another member.
fn reopen(buffer: &mut Vec<u8>) {
    buffer.pop();
    if buffer.last() != Some(&b'{') {
        buffer.push(b',');
    }
}

/// `id` and `server_info` are JSON text.
pub(crate) fn result(
    id: &str,
    mut outcome: Outcome,
    server_info: &str,
    result_size: usize,
) -> Result<Message, Error> {
    let mut run = None;
    let expected = match &mut outcome.0 {
        Payload::Tool(result) => {
            let text: usize = result
                .content
                .iter()
                .map(|block| block.as_text().map_or(0, str::len))
                .sum();
            text + text / 8
                + result
                    .structured_content
                    .as_ref()
                    .map_or(0, |json| json.get().len())
        }
        Payload::Json(json) => json.text().len() * 9 / 4,
        Payload::Object { json, .. } => {
            // `reopen` reads the last two bytes.
            run = (json.len() >= SPLICE_FROM).then(|| json.split_to(json.len() - 2));
            json.len()
        }
    };
    let mut buffer =
        Vec::with_capacity(expected.min(result_size) + id.len() + server_info.len() + 192);
    append(
        &mut buffer,
        &[r#"{"jsonrpc":"2.0","id":"#, id, r#","result":"#],
    );
    let (start, result_type) = (buffer.len(), outcome.result_type());
    let mut meta = match outcome.0 {
        Payload::Tool(result) => {
            tool_result::write(&mut buffer, &result).map_err(Error::internal)?;
            result.meta
        }
        Payload::Json(json) => {
            tool_result::write_json(&mut buffer, json.text()).map_err(Error::internal)?;
            serde_json::Map::new()
        }
        Payload::Object { json, meta, .. } => {
            buffer.extend_from_slice(&json);
            meta
        }
    };
    let mut size = buffer.len() - start + run.as_ref().map_or(0, |run| run.len());
    reopen(&mut buffer);
    append(
        &mut buffer,
        &[r#""resultType":""#, result_type, r#"","_meta":"#],
    );
    if meta.is_empty() {
        buffer.push(b'{');
    } else {
        let start = buffer.len();
        meta.remove(SERVER_INFO);
        serde_json::to_writer(&mut buffer, &meta).map_err(Error::internal)?;
        size += buffer.len() - start;
        reopen(&mut buffer);
    }
    check_size(size, result_size)?;
    append(&mut buffer, &["\"", SERVER_INFO, "\":", server_info, "}}}"]);
    Ok(Message {
        text: buffer,
        splice: run.map(|run| (start, run)),
    }
    .on_one_line())
}

/// The result with which the server ends a subscription.
pub(crate) fn end_of_subscription(id: &str, server_info: &str) -> Vec<u8> {
    let meta = format!(r#"{{"{SUBSCRIPTION_ID}":{id},"{SERVER_INFO}":{server_info}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"resultType":"complete","_meta":{meta}}}}}"#)
        .into_bytes()
}

pub(crate) fn check_size(size: usize, result_size: usize) -> Result<(), Error> {
    if size > result_size {
        Err(Error::cut_off(
            "result_size",
            format_args!("{result_size} bytes"),
        ))
    } else {
        Ok(())
    }
}

/// The event for a notification. `raw_member` is JSON text to add to `params`,
/// so that an id or a token is echoed exactly as it was written.
pub(crate) fn notification(method: &str, raw_member: &[&str], params: &impl Serialize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(192);
    append(
        &mut buffer,
        &[r#"{"jsonrpc":"2.0","method":""#, method, r#"","params":"#],
    );
    serde_json::to_writer(&mut buffer, params).expect("the library's own parameters serialize");
    if !raw_member.is_empty() {
        reopen(&mut buffer);
        append(&mut buffer, raw_member);
        buffer.push(b'}');
    }
    buffer.push(b'}');
    event(&buffer)
}

/// One message as one event of one line.
pub(crate) fn event(message: &[u8]) -> Vec<u8> {
    const START: &[u8] = b"event: message\ndata: ";
    let escaped = escape_line_breaks(message);
    let message = escaped.as_deref().unwrap_or(message);
    let mut event = Vec::with_capacity(START.len() + message.len() + 2);
    event.extend_from_slice(START);
    // In JSON a raw line break can only be white space, which a handler's `RawValue` may have.
    event.extend(message.iter().map(|&byte| {
        if byte == b'\n' || byte == b'\r' {
            b' '
        } else {
            byte
        }
    }));
    event.extend_from_slice(b"\n\n");
    event
}
