use std::borrow::Cow;
use std::fmt;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use mcp_axum_protocol::{LogLevel, Revision, header, meta};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::codec::Current;
use super::message::{Span, span_in};
use super::{Codec, Message};
use crate::error::Error;

/// The request, parsed once from its body. It is an extractor, and is in the extensions of every
/// request that has passed a [`VersionLayer`](crate::layer::VersionLayer).
///
/// Decide policy by this, never by the mirrored headers: it is what gets dispatched.
#[derive(Clone)]
pub struct Envelope(Arc<Contents>);

struct Contents {
    message: Message,
    name: Option<String>,
    /// The arguments, if the first pass read them, until the router takes them.
    arguments: Mutex<Option<Value>>,
    /// Found when first asked for, since a call seldom needs the text.
    raw_arguments: OnceLock<Span>,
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

impl Envelope {
    /// Refuses a message whose name or progress token is of the wrong type.
    pub(crate) fn new(mut message: Message) -> Result<Self, Error> {
        let is_token = |json: &str| json.starts_with(|c| matches!(c, '"' | '-' | '0'..='9'));
        let token = message.id().and(message.text(&message.progress_token));
        if !token.is_none_or(is_token) {
            return Err(Error::bad_params(
                "`progressToken` must be a string or a number",
            ));
        }
        let name = header::name_param(&message.method).map(|member| {
            let name = message.text(&message.name).and_then(string);
            name.map(Cow::into_owned)
                .ok_or_else(|| Error::bad_params(format!("`params.{member}` must be a string")))
        });
        Ok(Self(Arc::new(Contents {
            name: name.transpose()?,
            arguments: Mutex::new(message.arguments.take()),
            raw_arguments: OnceLock::new(),
            message,
        })))
    }

    /// The same caller's `resources/read` of `uri`, which sends no notifications.
    pub(crate) fn as_read_of(&self, uri: &str) -> Self {
        let message = Message {
            method: Cow::Borrowed("resources/read"),
            log_level: None,
            request_state: 0..0,
            input_responses: 0..0,
            progress_token: 0..0,
            ..self.0.message.clone()
        };
        Self(Arc::new(Contents {
            message,
            name: Some(uri.to_owned()),
            arguments: Mutex::default(),
            raw_arguments: OnceLock::from(0..0),
        }))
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
        Self::new(Message {
            client: self.0.message.client.clone(),
            answers: self.0.message.answers.clone(),
            ..own_message(text)?
        })
    }

    /// A request of 2026-07-28 that the library itself has written.
    pub(crate) fn of_message(message: &Value) -> Result<Self, Error> {
        Self::new(own_message(message.to_string())?)
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        &self.0.message.method
    }

    /// The tool name, prompt name, resource URI or task id, for the methods that have one.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The request's id as JSON text. A notification has none. Clients reuse ids, so one
    /// identifies nothing outside its own exchange.
    pub fn id(&self) -> Option<&str> {
        self.0.message.id()
    }

    /// The revision whose rules the request follows.
    pub fn revision(&self) -> Revision {
        self.codec().revision()
    }

    pub(crate) fn codec(&self) -> &'static dyn Codec {
        (self.0.message.client.as_ref()).map_or(&Current, |client| client.codec)
    }

    /// `params.arguments` as JSON text, before any repair. An operation layer has them as the
    /// handler gets them.
    pub fn raw_arguments(&self) -> &str {
        let body = &self.0.message.body;
        let span = self.0.raw_arguments.get_or_init(|| {
            let parsed = mcp_axum_protocol::Message::parse(body).ok();
            span_in(body, parsed.and_then(|parsed| parsed.params.arguments))
        });
        self.0.message.text(span).unwrap_or("{}")
    }

    /// All of `params` as your own type. This reads the body again.
    pub fn params<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_path_to_error::deserialize(self.params_value()?)
            .map_err(|error| Error::bad_params(format!("`params` is malformed: {error}")))
    }

    /// One entry of `params._meta`, as the client sent it. This reads the body again. For an older
    /// client, the entries that describe it come from its handshake.
    pub fn meta(&self, key: &str) -> Option<Value> {
        #[derive(Deserialize)]
        struct Params {
            _meta: serde_json::Map<String, Value>,
        }
        match (&self.0.message.client, key) {
            (Some(_), meta::PROTOCOL_VERSION) => Some(self.revision().as_str().into()),
            (Some(_), meta::CLIENT_CAPABILITIES) => Some(self.client_capabilities()),
            (Some(client), meta::CLIENT_INFO) => serde_json::from_str(client.info.as_ref()?).ok(),
            (Some(client), meta::LOG_LEVEL) => serde_json::to_value(client.log_level).ok(),
            _ => {
                let params = serde_json::from_str::<Params>(self.0.message.raw_params());
                params.ok()?._meta.remove(key)
            }
        }
    }

    /// The name that the client gives itself. Nothing vouches for it.
    pub fn client_name(&self) -> Option<String> {
        let info = self.meta(meta::CLIENT_INFO)?;
        Some(info.get("name")?.as_str()?.to_owned())
    }

    /// The capabilities that the client declared for this request.
    pub fn client_capabilities(&self) -> Value {
        let parsed = self.raw_capabilities().map(serde_json::from_str);
        parsed.and_then(Result::ok).unwrap_or_default()
    }

    pub(crate) fn raw_capabilities(&self) -> Option<&str> {
        match &self.0.message.client {
            Some(client) => Some(&client.capabilities),
            None => self.text(|message| &message.capabilities),
        }
    }

    pub(crate) fn params_value(&self) -> Result<Value, Error> {
        crate::schema::parse_object("params", self.0.message.raw_params())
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
        self.0.message.body.len()
    }

    pub(crate) fn cursor(&self) -> Option<&str> {
        self.text(|message| &message.cursor)
    }

    pub(crate) fn request_state(&self) -> Option<&str> {
        match self.0.message.client {
            Some(_) => self.0.message.answers.as_ref()?.1.as_deref(),
            None => self.text(|message| &message.request_state),
        }
    }

    pub(crate) fn input_responses(&self) -> Option<&str> {
        match self.0.message.client {
            Some(_) => Some(&self.0.message.answers.as_ref()?.0),
            None => self.text(|message| &message.input_responses),
        }
    }

    pub(crate) fn progress_token(&self) -> Option<&str> {
        self.text(|message| &message.progress_token)
    }

    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        let Message {
            client, log_level, ..
        } = &self.0.message;
        client
            .as_ref()
            .map(|client| client.log_level)
            .or(*log_level)
    }

    /// `traceparent` and `tracestate`.
    pub(crate) fn trace_context(&self) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
        let parent = string(self.text(|message| &message.traceparent)?)?;
        let state = self.text(|message| &message.tracestate).and_then(string);
        Some((parent, state.unwrap_or_default()))
    }

    fn text(&self, member: impl Fn(&Message) -> &Span) -> Option<&str> {
        self.0.message.text(member(&self.0.message))
    }
}

fn own_message(text: String) -> Result<Message, Error> {
    Message::parse(&Bytes::from(text)).map_err(|fault| Error::internal(fault.error))
}

impl fmt::Debug for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope")
            .field("method", &self.method())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
