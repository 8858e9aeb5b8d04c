use std::time::Duration;

use bytes::Bytes;
use mcp_axum_protocol::{Content, PromptResult, ResourceContents, ToolResult, escape_line_breaks};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Envelope;
use super::frame::SHARED_FROM;
use crate::error::Error;

/// The result of an operation. A layer can make one from a [`ToolResult`], to answer a tool call
/// itself.
#[derive(Debug, Clone)]
pub struct Outcome(pub(super) Payload);

#[derive(Debug, Clone)]
pub(super) enum Payload {
    Tool(ToolResult),
    Prompt(PromptResult),
    Contents(Vec<ResourceContents>, CacheHint),
    /// Any other result, as the text of an object without `resultType`, `_meta` and the cache
    /// hint. Its line breaks are escaped already.
    Object {
        result_type: &'static str,
        json: Bytes,
        meta: Map<String, Value>,
        cache: Option<CacheHint>,
    },
}

impl Outcome {
    /// The result, if this is that of a finished tool call.
    pub fn tool_result(&self) -> Option<&ToolResult> {
        match &self.0 {
            Payload::Tool(result) => Some(result),
            _ => None,
        }
    }

    /// The result, to change, if this is that of a finished tool call.
    pub fn tool_result_mut(&mut self) -> Option<&mut ToolResult> {
        match &mut self.0 {
            Payload::Tool(result) => Some(result),
            _ => None,
        }
    }

    /// The content blocks of a tool's result or of a prompt's messages, to change.
    pub fn content_mut(&mut self) -> impl Iterator<Item = &mut Content> {
        let (blocks, messages): (&mut [_], &mut [_]) = match &mut self.0 {
            Payload::Tool(result) => (&mut result.content, &mut []),
            Payload::Prompt(result) => (&mut [], &mut result.messages),
            _ => (&mut [], &mut []),
        };
        let in_messages = messages.iter_mut().map(|message| &mut message.content);
        blocks.iter_mut().chain(in_messages)
    }

    /// What a resource's handler gave, to change.
    pub fn resource_contents_mut(&mut self) -> &mut [ResourceContents] {
        match &mut self.0 {
            Payload::Contents(contents, _) => contents,
            _ => &mut [],
        }
    }

    pub(super) fn cache_hint(&self) -> Option<CacheHint> {
        match self.0 {
            Payload::Contents(_, cache) => Some(cache),
            Payload::Object { cache, .. } => cache,
            _ => None,
        }
    }

    /// About how many bytes of a response's own buffer it takes.
    pub(crate) fn expected_size(&self) -> usize {
        match &self.0 {
            Payload::Tool(result) => {
                let texts = result.content.iter().filter_map(Content::as_text);
                let text: usize = texts.map(str::len).sum();
                let json = result.structured_content.as_ref();
                mcp_axum_protocol::room_for_text(text) + json.map_or(0, |json| json.get().len())
            }
            Payload::Object { json, .. } if json.len() < SHARED_FROM => json.len(),
            _ => 256,
        }
    }

    pub(crate) fn is_tool_error(&self) -> bool {
        matches!(&self.0, Payload::Tool(result) if result.is_error)
    }

    /// Whether the handler stopped to ask the client something.
    pub fn is_input_required(&self) -> bool {
        self.result_type() == "input_required"
    }

    pub(crate) fn result_type(&self) -> &'static str {
        match self.0 {
            Payload::Object { result_type, .. } => result_type,
            _ => "complete",
        }
    }

    pub(crate) fn complete(object: &impl Serialize) -> Result<Self, Error> {
        Self::of_type("complete", object)
    }

    pub(crate) fn of_type(
        result_type: &'static str,
        object: &impl Serialize,
    ) -> Result<Self, Error> {
        let json = on_one_line(serde_json::to_vec(object).map_err(Error::internal)?);
        Ok(Self(Payload::Object {
            result_type,
            json,
            meta: Map::new(),
            cache: None,
        }))
    }

    /// `json` must have been through [`on_one_line`].
    pub(crate) fn from_text(json: Bytes, cache: Option<CacheHint>) -> Self {
        Self(Payload::Object {
            result_type: "complete",
            json,
            meta: Map::new(),
            cache,
        })
    }

    pub(crate) fn prompt(result: PromptResult) -> Self {
        Self(Payload::Prompt(result))
    }

    pub(crate) fn contents(contents: Vec<ResourceContents>, cache: CacheHint) -> Self {
        Self(Payload::Contents(contents, cache))
    }

    /// From members that may include `_meta`.
    pub(crate) fn from_members(mut members: Map<String, Value>) -> Result<Self, Error> {
        members.remove("resultType");
        let meta = members
            .remove("_meta")
            .and_then(|meta| serde_json::from_value(meta).ok())
            .unwrap_or_default();
        let json = on_one_line(serde_json::to_vec(&members).map_err(Error::internal)?);
        Ok(Self(Payload::Object {
            result_type: "complete",
            json,
            meta,
            cache: None,
        }))
    }
}

pub(crate) fn on_one_line(json: Vec<u8>) -> Bytes {
    escape_line_breaks(&json).unwrap_or(json).into()
}

impl From<ToolResult> for Outcome {
    fn from(result: ToolResult) -> Self {
        Self(Payload::Tool(result))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct CacheHint {
    pub(crate) ttl_ms: u64,
    pub(crate) cache_scope: &'static str,
}

impl CacheHint {
    pub(crate) fn new(lifetime: Duration, shared: bool) -> Self {
        // JavaScript clients refuse a larger integer.
        const MAX_SAFE: u64 = (1 << 53) - 1;
        Self {
            ttl_ms: crate::util::clock::millis(lifetime).min(MAX_SAFE),
            cache_scope: if shared { "public" } else { "private" },
        }
    }
}

/// In a tool call, turns an error that the model should read into a result.
pub(crate) fn readable_errors(
    envelope: &Envelope,
    result: Result<Outcome, Error>,
) -> Result<Outcome, Error> {
    match result {
        Err(error) if envelope.method() == "tools/call" => {
            error.into_tool_result().map(Outcome::from)
        }
        result => result,
    }
}
