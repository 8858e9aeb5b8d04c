use std::borrow::Cow;
use std::fmt;

use std::sync::{Arc, OnceLock};

use mcp_axum_protocol::{LogLevel, Revision, meta};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::codec::Current;
use super::message::{Contents, Members, Name, Span, span_in};
use super::{Codec, Malformed, Message};
use crate::error::Error;

/// The request, parsed once from its body. It is an extractor, and is in the extensions of every
/// request that has passed a [`VersionLayer`](crate::layer::VersionLayer).
///
/// Decide policy by this, never by the mirrored headers: it is what gets dispatched.
#[derive(Clone)]
pub struct Envelope(Arc<Contents>);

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
    pub(crate) fn new(message: Message) -> Result<Self, Malformed> {
        let envelope = Self(message.0);
        let is_token = |json: &str| json.starts_with(|c| matches!(c, '"' | '-' | '0'..='9'));
        let token = envelope
            .progress_token()
            .filter(|_| envelope.id().is_some());
        let problem = match envelope.0.members.name {
            _ if !token.is_none_or(is_token) => {
                "`progressToken` must be a string or a number".to_owned()
            }
            Name::Missing(member) => format!("`params.{member}` must be a string"),
            _ => return Ok(envelope),
        };
        Err(Malformed::new(envelope.id(), Error::bad_params(problem)))
    }

    /// The same caller's `resources/read` of `uri`, which sends no notifications.
    pub(crate) fn as_read_of(&self, uri: &str) -> Self {
        let members = Members {
            method: Cow::Borrowed("resources/read"),
            name: Name::Unescaped(uri.to_owned()),
            log_level: None,
            request_state: 0..0,
            input_responses: 0..0,
            progress_token: 0..0,
            ..self.0.members.clone()
        };
        Self(Arc::new(Contents {
            members,
            arguments: Mutex::default(),
            raw_arguments: OnceLock::from(0..0),
        }))
    }

    /// The same caller's `tools/call` of another tool.
    pub(crate) fn as_call_of(&self, tool: &str, arguments: &Value) -> Result<Self, Error> {
        self.as_call_with(self.params_value()?, tool, arguments)
    }

    /// The same with other `params` beside the name and the arguments.
    pub(crate) fn as_call_with(
        &self,
        mut params: Value,
        tool: &str,
        arguments: &Value,
    ) -> Result<Self, Error> {
        params["name"] = tool.into();
        params["arguments"] = arguments.clone();
        // As text, since a `Value` would round a long number.
        let id = self.id().unwrap_or("null");
        let text =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#);
        let mut message = Message::of_own(text)?;
        let (members, own) = (message.members_mut(), &self.0.members);
        (members.client, members.answers) = (own.client.clone(), own.answers.clone());
        Ok(Self(message.0))
    }

    /// A request of 2026-07-28 that the library itself has written.
    pub(crate) fn of_message(message: &Value) -> Result<Self, Error> {
        Self::new(Message::of_own(message.to_string())?).map_err(|it| Error::internal(it.error))
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        &self.0.members.method
    }

    /// The tool name, prompt name, resource URI or task id, for the methods that have one.
    pub fn name(&self) -> Option<&str> {
        match &self.0.members.name {
            Name::None | Name::Missing(_) => None,
            Name::Plain(span) => Some(&self.0.members.body[span.clone()]),
            Name::Unescaped(name) => Some(name),
        }
    }

    /// The request's id as JSON text. A notification has none. Clients reuse ids, so one
    /// identifies nothing outside its own exchange.
    pub fn id(&self) -> Option<&str> {
        self.text(|members| &members.id)
    }

    /// The revision whose rules the request follows.
    pub fn revision(&self) -> Revision {
        self.codec().revision()
    }

    pub(crate) fn codec(&self) -> &'static dyn Codec {
        (self.0.members.client.as_ref()).map_or(&Current, |client| client.codec)
    }

    /// `params.arguments` as JSON text, before any repair. An operation layer has them as the
    /// handler gets them.
    pub fn raw_arguments(&self) -> &str {
        let body = &self.0.members.body;
        let span = self.0.raw_arguments.get_or_init(|| {
            let parsed = mcp_axum_protocol::Message::parse(body.as_bytes()).ok();
            span_in(body, parsed.and_then(|parsed| parsed.params.arguments))
        });
        self.0.members.text(span).unwrap_or("{}")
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
        match (&self.0.members.client, key) {
            (Some(_), meta::PROTOCOL_VERSION) => Some(self.revision().as_str().into()),
            (Some(_), meta::CLIENT_CAPABILITIES) => Some(self.client_capabilities()),
            (Some(client), meta::CLIENT_INFO) => serde_json::from_str(client.info.as_ref()?).ok(),
            (Some(client), meta::LOG_LEVEL) => serde_json::to_value(client.log_level).ok(),
            _ => {
                let params = serde_json::from_str::<Params>(self.0.members.raw_params());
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
        match &self.0.members.client {
            Some(client) => Some(&client.capabilities),
            None => self.text(|members| &members.capabilities),
        }
    }

    pub(crate) fn params_value(&self) -> Result<Value, Error> {
        crate::schema::parse_object("params", self.0.members.raw_params())
    }

    /// Frees the parsed arguments, which can be far larger than the body.
    pub(crate) fn forget_arguments(&self) {
        self.0.arguments.lock().take();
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
        self.0.members.body.len()
    }

    /// The size by which work on its arguments counts as heavy.
    pub(crate) fn effort(&self) -> usize {
        self.0.members.effort
    }

    pub(crate) fn cursor(&self) -> Option<&str> {
        self.text(|members| &members.cursor)
    }

    pub(crate) fn request_state(&self) -> Option<&str> {
        match self.0.members.client {
            Some(_) => self.0.members.answers.as_ref()?.1.as_deref(),
            None => self.text(|members| &members.request_state),
        }
    }

    pub(crate) fn input_responses(&self) -> Option<&str> {
        match self.0.members.client {
            Some(_) => Some(&self.0.members.answers.as_ref()?.0),
            None => self.text(|members| &members.input_responses),
        }
    }

    pub(crate) fn progress_token(&self) -> Option<&str> {
        self.text(|members| &members.progress_token)
    }

    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        let Members {
            client, log_level, ..
        } = &self.0.members;
        client
            .as_ref()
            .map(|client| client.log_level)
            .or(*log_level)
    }

    /// `traceparent` and `tracestate`.
    pub(crate) fn trace_context(&self) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
        let parent = string(self.text(|members| &members.traceparent)?)?;
        let state = self.text(|members| &members.tracestate).and_then(string);
        Some((parent, state.unwrap_or_default()))
    }

    fn text(&self, member: impl Fn(&Members) -> &Span) -> Option<&str> {
        self.0.members.text(member(&self.0.members))
    }
}

impl fmt::Debug for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope")
            .field("method", &self.method())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
