use std::time::Duration;

use bytes::Bytes;
use mcp_axum_protocol::{ToolResult, escape_line_breaks};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Envelope, JsonReply};
use crate::error::Error;

/// The result of an operation. A layer can make one from a [`ToolResult`], to answer a tool call
/// itself.
#[derive(Debug, Clone)]
pub struct Outcome(pub(crate) Payload);

#[derive(Debug, Clone)]
pub(crate) enum Payload {
    Tool(ToolResult),
    /// The result of a tool too.
    Json(JsonReply),
    /// Any other result, as the text of an object without `resultType` and `_meta`. Its line
    /// breaks are escaped already.
    Object {
        result_type: &'static str,
        json: Bytes,
        meta: Map<String, Value>,
    },
}

impl Outcome {
    /// The result, if this is that of a finished tool call.
    pub fn tool_result(&self) -> Option<&ToolResult> {
        match &self.0 {
            Payload::Tool(result) => Some(result),
            Payload::Json(json) => Some(json.result()),
            Payload::Object { .. } => None,
        }
    }

    /// The result, to change, if this is that of a finished tool call.
    pub fn tool_result_mut(&mut self) -> Option<&mut ToolResult> {
        if let Payload::Json(json) = &mut self.0 {
            self.0 = Payload::Tool(json.take_result());
        }
        match &mut self.0 {
            Payload::Tool(result) => Some(result),
            Payload::Json(_) | Payload::Object { .. } => None,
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
            Payload::Tool(_) | Payload::Json(_) => "complete",
            Payload::Object { result_type, .. } => result_type,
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
        }))
    }

    /// `json` must have been through [`on_one_line`].
    pub(crate) fn from_text(json: Bytes) -> Self {
        Self(Payload::Object {
            result_type: "complete",
            json,
            meta: Map::new(),
        })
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

impl From<JsonReply> for Outcome {
    fn from(json: JsonReply) -> Self {
        Self(Payload::Json(json))
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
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
