use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use mcp_axum_protocol::{LogLevel, Message, Revision, header, meta};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Members;
use crate::error::Error;

/// The request, parsed once from its body. It is an extractor, and is in the extensions of every
/// request that has passed a [`VersionLayer`](crate::layer::VersionLayer).
///
/// Decide policy by this, never by the mirrored headers: it is what gets dispatched.
#[derive(Clone)]
pub struct Envelope(Arc<Contents>);

struct Contents {
    parsed: Parsed,
    /// The arguments, if the first pass read them, until the router takes them.
    arguments: Mutex<Option<Value>>,
}

/// Where a member's JSON text lies in the body.
type Span = Option<Range<usize>>;

#[derive(Clone)]
struct Parsed {
    body: Bytes,
    revision: Revision,
    method: Cow<'static, str>,
    name: Option<String>,
    log_level: Option<LogLevel>,
    id: Span,
    /// Found when first asked for, since a call seldom needs the text.
    arguments: OnceLock<Span>,
    cursor: Span,
    request_state: Span,
    input_responses: Span,
    capabilities: Span,
    progress_token: Span,
    traceparent: Span,
    tracestate: Span,
}

/// The methods of the specification. Only these become metric labels.
pub(crate) const METHODS: [&str; 13] = [
    "tools/call",
    "tools/list",
    "server/discover",
    "resources/read",
    "resources/list",
    "resources/templates/list",
    "prompts/get",
    "prompts/list",
    "completion/complete",
    "subscriptions/listen",
    "tasks/get",
    "tasks/update",
    "tasks/cancel",
];

pub(crate) fn standard_method(method: &str) -> Option<&'static str> {
    METHODS.into_iter().find(|known| *known == method)
}

/// The text of a JSON string, or `None` for any other JSON.
pub(crate) fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') {
        serde_json::from_str(json).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

fn span_in(body: &Bytes, text: Option<&str>) -> Span {
    let text = text?;
    let start = text.as_ptr().addr() - body.as_ptr().addr();
    Some(start..start + text.len())
}

impl Envelope {
    /// `members` must have been read from `body`. `arguments` are its own, if they have been read.
    pub(crate) fn new(
        body: &Bytes,
        members: &Members<'_>,
        arguments: Option<Value>,
        revision: Revision,
    ) -> Result<Self, Error> {
        let span = |text| span_in(body, text);
        let name = header::name_param(&members.method).map(|member| {
            let text = match member {
                "name" => members.name,
                "uri" => members.uri,
                _ => members.task_id,
            };
            let name = text.and_then(string).map(Cow::into_owned);
            name.ok_or_else(|| Error::bad_params(format!("`params.{member}` must be a string")))
        });
        let parsed = Parsed {
            body: body.clone(),
            revision,
            method: standard_method(&members.method)
                .map_or_else(|| members.method.to_string().into(), Cow::Borrowed),
            name: name.transpose()?,
            log_level: members.log_level,
            id: span(members.id),
            arguments: OnceLock::new(),
            cursor: span(members.cursor),
            request_state: span(members.request_state),
            input_responses: span(members.input_responses),
            capabilities: span(members.capabilities),
            progress_token: span(members.progress_token),
            traceparent: span(members.traceparent),
            tracestate: span(members.tracestate),
        };
        Ok(Self::of(parsed, arguments))
    }

    fn of(parsed: Parsed, arguments: Option<Value>) -> Self {
        Self(Arc::new(Contents {
            parsed,
            arguments: Mutex::new(arguments),
        }))
    }

    /// The same caller's `resources/read` of `uri`, which sends no notifications.
    pub(crate) fn as_read_of(&self, uri: &str) -> Self {
        let parsed = Parsed {
            method: Cow::Borrowed("resources/read"),
            name: Some(uri.to_owned()),
            log_level: None,
            arguments: OnceLock::from(None),
            request_state: None,
            input_responses: None,
            progress_token: None,
            ..self.0.parsed.clone()
        };
        Self::of(parsed, None)
    }

    /// The same caller's `tools/call` of another tool.
    pub(crate) fn as_call_of(&self, tool: &str, arguments: &Value) -> Result<Self, Error> {
        let mut params = self.params_value()?;
        params["name"] = tool.into();
        params["arguments"] = arguments.clone();
        // As text, since a `Value` would round a long number.
        let id = self.id().unwrap_or("null");
        let text =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#);
        Self::of_text(text, self.revision())
    }

    /// A request that the library itself has written.
    pub(crate) fn of_message(message: &Value, revision: Revision) -> Result<Self, Error> {
        Self::of_text(message.to_string(), revision)
    }

    fn of_text(message: String, revision: Revision) -> Result<Self, Error> {
        let body = Bytes::from(message);
        let message = Message::parse(&body).map_err(|fault| Error::internal(fault.message))?;
        Self::new(&body, &Members::of(message).0, None, revision)
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        &self.0.parsed.method
    }

    /// The tool name, prompt name, resource URI or task id, for the methods that have one.
    pub fn name(&self) -> Option<&str> {
        self.0.parsed.name.as_deref()
    }

    /// The request's id as JSON text. A notification has none. Clients reuse ids, so one
    /// identifies nothing outside its own exchange.
    pub fn id(&self) -> Option<&str> {
        self.text(&self.0.parsed.id)
    }

    /// The revision whose rules the request follows.
    pub fn revision(&self) -> Revision {
        self.0.parsed.revision
    }

    /// `params.arguments` as JSON text, before any repair. An operation layer has them as the
    /// handler gets them.
    pub fn raw_arguments(&self) -> &str {
        let Parsed {
            body, arguments, ..
        } = &self.0.parsed;
        let span = arguments.get_or_init(|| {
            span_in(
                body,
                Message::parse(body)
                    .ok()?
                    .params
                    .arguments
                    .map(RawValue::get),
            )
        });
        self.text(span).unwrap_or("{}")
    }

    /// All of `params` as your own type. This reads the body again.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_path_to_error::deserialize(self.params_value()?)
            .map_err(|error| Error::bad_params(format!("`params` is malformed: {error}")))
    }

    /// One entry of `params._meta`, as the client sent it. This reads the body again.
    pub fn meta(&self, key: &str) -> Option<Value> {
        #[derive(Deserialize)]
        struct Params {
            _meta: serde_json::Map<String, Value>,
        }
        serde_json::from_slice::<Body<Params>>(&self.0.parsed.body)
            .ok()?
            .params
            ._meta
            .remove(key)
    }

    /// The name that the client gives itself. Nothing vouches for it.
    pub fn client_name(&self) -> Option<String> {
        Some(
            self.meta(meta::CLIENT_INFO)?
                .get("name")?
                .as_str()?
                .to_owned(),
        )
    }

    /// The capabilities that the client declared for this request.
    pub fn client_capabilities(&self) -> Value {
        self.text(&self.0.parsed.capabilities)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    pub(crate) fn params_value(&self) -> Result<Value, Error> {
        match serde_json::from_slice::<Body<Option<&RawValue>>>(&self.0.parsed.body) {
            Ok(Body { params }) => {
                crate::schema::parse_object("params", params.map_or("{}", RawValue::get))
            }
            Err(error) => Err(Error::bad_params(format!("`params` is malformed: {error}"))),
        }
    }

    /// `params.arguments`, as every check and the handler read them.
    pub(crate) fn arguments(&self) -> Result<Value, Error> {
        let read = self.0.arguments.lock().take();
        read.map_or_else(
            || crate::schema::parse_object("params.arguments", self.raw_arguments()),
            Ok,
        )
    }

    pub(crate) fn body_size(&self) -> usize {
        self.0.parsed.body.len()
    }

    pub(crate) fn cursor(&self) -> Option<&str> {
        self.text(&self.0.parsed.cursor)
    }

    pub(crate) fn request_state(&self) -> Option<&str> {
        self.text(&self.0.parsed.request_state)
    }

    pub(crate) fn input_responses(&self) -> Option<&str> {
        self.text(&self.0.parsed.input_responses)
    }

    pub(crate) fn progress_token(&self) -> Option<&str> {
        self.text(&self.0.parsed.progress_token)
    }

    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        self.0.parsed.log_level
    }

    /// `traceparent` and `tracestate`.
    pub(crate) fn trace_context(&self) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
        let parent = string(self.text(&self.0.parsed.traceparent)?)?;
        let state = self
            .text(&self.0.parsed.tracestate)
            .and_then(string)
            .unwrap_or_default();
        Some((parent, state))
    }

    fn text(&self, span: &Span) -> Option<&str> {
        str::from_utf8(&self.0.parsed.body[span.clone()?]).ok()
    }
}

#[derive(Deserialize)]
struct Body<P> {
    params: P,
}

impl fmt::Debug for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope")
            .field("method", &self.method())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
