//! The members of a message that are read before dispatch.

use std::borrow::Cow;

use mcp_axum_protocol::{LogLevel, Message};
use serde_json::value::RawValue;

/// Each is JSON text that lies in the body, except for the method and the level.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Members<'a> {
    pub(crate) id: Option<&'a str>,
    pub(crate) method: Cow<'a, str>,
    pub(crate) name: Option<&'a str>,
    pub(crate) uri: Option<&'a str>,
    pub(crate) task_id: Option<&'a str>,
    pub(crate) cursor: Option<&'a str>,
    pub(crate) request_state: Option<&'a str>,
    pub(crate) input_responses: Option<&'a str>,
    pub(crate) protocol_version: Option<&'a str>,
    pub(crate) capabilities: Option<&'a str>,
    pub(crate) log_level: Option<LogLevel>,
    pub(crate) progress_token: Option<&'a str>,
    pub(crate) traceparent: Option<&'a str>,
    pub(crate) tracestate: Option<&'a str>,
}

impl<'a> Members<'a> {
    /// Also gives the arguments.
    pub(crate) fn of<A>(message: Message<'a, A>) -> (Self, Option<A>) {
        let text = |raw: Option<&'a RawValue>| raw.map(RawValue::get);
        let params = message.params;
        let members = Self {
            id: text(message.id),
            method: message.method,
            name: text(params.name),
            uri: text(params.uri),
            task_id: text(params.task_id),
            cursor: text(params.cursor),
            request_state: text(params.request_state),
            input_responses: text(params.input_responses),
            protocol_version: text(params.meta.protocol_version),
            capabilities: text(params.meta.client_capabilities),
            log_level: params.meta.log_level,
            progress_token: text(params.meta.progress_token),
            traceparent: text(params.meta.traceparent),
            tracestate: text(params.meta.tracestate),
        };
        (members, params.arguments)
    }
}
