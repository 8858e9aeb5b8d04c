//! The response that carries a result, as bytes.

use bytes::Bytes;
use mcp_axum_protocol::meta::{SERVER_INFO, SUBSCRIPTION_ID};
use mcp_axum_protocol::{Content, ToolResult, escape_line_breaks};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::json::{append, start_member, write_tool_result};
use super::outcome::Payload;
use super::{Envelope, Outcome};
use crate::error::Error;

/// The size from which a serialized result is sent as it is, and not copied.
pub(super) const SHARED_FROM: usize = 4096;

/// A finished JSON-RPC response.
#[derive(Debug, Default)]
pub(crate) struct Frame {
    pub(crate) text: Vec<u8>,
    /// Bytes that other replies send too, such as a list's page, and their place in `text`.
    pub(crate) shared: Option<(usize, Bytes)>,
    pub(crate) is_input_required: bool,
}

impl Frame {
    /// Has the request's codec write its result. `server_info` is JSON text.
    pub(crate) fn result(
        request: &Envelope,
        outcome: Outcome,
        server_info: &str,
        result_size: usize,
    ) -> Result<Self, Error> {
        let id = request.id().unwrap_or("null");
        let room = outcome.expected_size().min(result_size) + id.len() + server_info.len() + 192;
        let mut result = ResultWriter {
            frame: Self {
                text: Vec::with_capacity(room),
                shared: None,
                is_input_required: outcome.is_input_required(),
            },
            size: 0,
            meta: Map::new(),
            server_info,
            names_server: false,
        };
        let start = [r#"{"jsonrpc":"2.0","id":"#, id, r#","result":"#];
        append(&mut result.frame.text, &start);
        request.codec().write_result(outcome, &mut result)?;
        result.close()?;
        check_size(result.size, result_size)?;
        Ok(result.frame.on_one_line())
    }

    /// The result with which the server ends a subscription.
    pub(crate) fn end_of_subscription(id: &str, server_info: &str) -> Self {
        let meta = format!(r#"{{"{SUBSCRIPTION_ID}":{id},"{SERVER_INFO}":{server_info}}}"#);
        let result = format!(r#"{{"resultType":"complete","_meta":{meta}}}"#);
        Self {
            text: format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).into(),
            ..Self::default()
        }
    }

    /// The shared bytes are on one line already.
    fn on_one_line(mut self) -> Self {
        if let Some(text) = escape_line_breaks(&self.text) {
            if let Some((at, _)) = &mut self.shared {
                *at = escape_line_breaks(&self.text[..*at]).map_or(*at, |start| start.len());
            }
            self.text = text;
        }
        self
    }

    pub(crate) fn size(&self) -> usize {
        self.text.len() + self.shared.as_ref().map_or(0, |(_, shared)| shared.len())
    }

    pub(crate) fn into_vec(self) -> Vec<u8> {
        match self.shared {
            Some((at, shared)) => [&self.text[..at], &shared, &self.text[at..]].concat(),
            None => self.text,
        }
    }
}

/// The `result` member of a response, while a [`Codec`](super::Codec) writes it.
#[derive(Debug)]
pub struct ResultWriter<'a> {
    frame: Frame,
    /// What counts against `result_size`: the outcome, and not what the codec adds.
    size: usize,
    meta: Map<String, Value>,
    server_info: &'a str,
    names_server: bool,
}

impl ResultWriter<'_> {
    /// Writes the members that the result has in every revision.
    pub fn outcome(&mut self, outcome: Outcome) -> Result<(), Error> {
        let text = &mut self.frame.text;
        let start = text.len();
        match outcome.0 {
            Payload::Tool(result) => {
                write_tool_result(text, &result).map_err(Error::internal)?;
                self.meta = result.meta;
            }
            Payload::Prompt(result) => {
                serde_json::to_writer(&mut *text, &result).map_err(Error::internal)?;
            }
            Payload::Contents(contents, _) => {
                append(text, &[r#"{"contents":"#]);
                serde_json::to_writer(&mut *text, &contents).map_err(Error::internal)?;
                text.push(b'}');
            }
            Payload::Object { mut json, meta, .. } => {
                if json.len() >= SHARED_FROM {
                    // `start_member` reads the byte before the closing brace.
                    let shared = json.split_to(json.len() - 2);
                    self.size += shared.len();
                    self.frame.shared = Some((start, shared));
                }
                text.extend_from_slice(&json);
                self.meta = meta;
            }
        }
        self.size += text.len() - start;
        text.pop();
        Ok(())
    }

    /// Adds a member, whose value is these pieces of JSON text.
    pub fn member(&mut self, name: &str, json: &[&str]) {
        start_member(&mut self.frame.text, name);
        append(&mut self.frame.text, json);
    }

    /// Puts the server's name and version into `_meta`.
    pub(super) fn name_server(&mut self) {
        self.names_server = true;
    }

    fn close(&mut self) -> Result<(), Error> {
        let text = &mut self.frame.text;
        self.meta.remove(SERVER_INFO);
        if self.names_server || !self.meta.is_empty() {
            start_member(text, "_meta");
            if self.meta.is_empty() {
                text.push(b'{');
            } else {
                let start = text.len();
                serde_json::to_writer(&mut *text, &self.meta).map_err(Error::internal)?;
                self.size += text.len() - start;
                text.pop();
            }
            if self.names_server {
                start_member(text, SERVER_INFO);
                append(text, &[self.server_info]);
            }
            text.push(b'}');
        }
        text.extend_from_slice(b"}}");
        Ok(())
    }
}

pub(crate) fn check_size(size: usize, result_size: usize) -> Result<(), Error> {
    if size > result_size {
        let limit = format_args!("{result_size} bytes");
        return Err(Error::cut_off("result_size", limit));
    }
    Ok(())
}

/// For a tool's result that is stored as `json`. If it has a budget, no response will hold it whole,
/// so its text counts without escapes, and not at all where it repeats the structured content.
pub(crate) fn check_stored_size(
    json: &RawValue,
    result_size: usize,
    has_budget: bool,
) -> Result<(), Error> {
    let mut size = json.get().len();
    if has_budget && size > result_size {
        let result: ToolResult = serde_json::from_str(json.get()).map_err(Error::internal)?;
        let mut repeated = result.structured_content.as_deref().map(RawValue::get);
        for text in result.content.iter().filter_map(Content::as_text) {
            size -= serde_json::to_vec(text).map_err(Error::internal)?.len();
            size += repeated
                .take_if(|json| *json == text)
                .map_or(text.len(), |_| 0);
        }
    }
    check_size(size, result_size)
}
