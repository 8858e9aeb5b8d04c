//! A client's JSON-RPC message, read once from its bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use bytestring::ByteString;
use mcp_axum_protocol::{LogLevel, Message as Parsed, code, header, nests_deeper_than, outweighs};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Codec;
use super::envelope::{standard_method, string};
use crate::config::JsonLimits;
use crate::error::Error;
use crate::schema::StrictValue;
use crate::util::json_text;

/// Where a member's JSON text lies in the body. It is empty if the member is absent.
pub(super) type Span = Range<usize>;

/// A request or a notification that has been read and not yet dispatched. Get one from
/// [`Host::read`](crate::host::Host::read).
pub struct Message(pub(super) Arc<Contents>);

/// A message owns these alone. Once it is dispatched, its envelopes share them.
pub(super) struct Contents {
    pub(super) members: Members,
    /// The arguments, if the first pass could read them, until the router takes them.
    pub(super) arguments: Mutex<Option<Value>>,
    /// Found when first asked for, since a call seldom needs the text.
    pub(super) raw_arguments: OnceLock<Span>,
}

#[derive(Clone)]
pub(super) struct Members {
    pub(super) body: ByteString,
    /// How long the body can take to work on, as `effort_of` gives it. Its length is always safe.
    pub(super) effort: usize,
    pub(super) method: Cow<'static, str>,
    pub(super) id: Span,
    /// The tool name, prompt name, resource URI or task id.
    pub(super) name: Name,
    pub(super) cursor: Span,
    pub(super) request_state: Span,
    pub(super) input_responses: Span,
    pub(super) revision: Span,
    pub(super) capabilities: Span,
    pub(super) log_level: Option<LogLevel>,
    pub(super) progress_token: Span,
    pub(super) traceparent: Span,
    pub(super) tracestate: Span,
    /// Takes the place of what `_meta` says about the client.
    pub(super) client: Option<Arc<Client>>,
    /// With a `client`, these take the place of `inputResponses` and `requestState`.
    pub(super) answers: Option<Arc<(String, Option<String>)>>,
}

#[derive(Clone)]
pub(super) enum Name {
    /// The method takes none.
    None,
    /// The method needs one as this member of `params`, which is not a string.
    Missing(&'static str),
    /// Where its text lies between the quotes.
    Plain(Span),
    Unescaped(String),
}

impl Name {
    fn of<A>(body: &str, Parsed { method, params, .. }: &Parsed<'_, A>) -> Self {
        let Some(member) = header::name_param(method) else {
            return Self::None;
        };
        let json = match member {
            "name" => params.name,
            "uri" => params.uri,
            _ => params.task_id,
        };
        match json.and_then(|json| string(json.get())) {
            Some(Cow::Borrowed(text)) => Self::Plain(json_text::place(text, body)),
            Some(Cow::Owned(text)) => Self::Unescaped(text),
            None => Self::Missing(member),
        }
    }
}

/// What is known of a client that does not describe itself in each request, as from its handshake.
pub struct Client {
    pub(super) codec: &'static dyn Codec,
    pub(super) capabilities: String,
    pub(super) info: Option<String>,
    pub(super) log_level: LogLevel,
}

impl Client {
    /// A client whose results `codec` writes. `capabilities` and `info` are JSON objects, in the
    /// form of 2026-07-28.
    pub fn new(
        codec: &'static dyn Codec,
        capabilities: String,
        info: Option<String>,
        log_level: LogLevel,
    ) -> Self {
        Self {
            codec,
            capabilities,
            info,
            log_level,
        }
    }
}

/// Why bytes are not a [`Message`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Malformed {
    /// The request's id as JSON text, if it could be read.
    pub id: Option<String>,
    /// What to answer.
    pub error: Error,
}

impl Malformed {
    pub(crate) fn new(id: Option<&str>, error: Error) -> Self {
        Self {
            id: id.map(str::to_owned),
            error,
        }
    }
}

impl JsonLimits {
    pub(crate) fn check_memory(self, json: &[u8]) -> Result<(), Error> {
        match outweighs(json, self.memory) {
            true => Err(Error::too_heavy(self.memory)),
            false => Ok(()),
        }
    }

    pub(crate) fn check_depth(self, json: &[u8]) -> Result<(), Error> {
        let status = http::StatusCode::BAD_REQUEST;
        match nests_deeper_than(json, self.depth) {
            true => Err(Error::over_limit(status, "json_depth", self.depth)),
            false => Ok(()),
        }
    }
}

pub(super) fn span_in(body: &str, member: Option<&RawValue>) -> Span {
    member.map_or(0..0, |member| json_text::place(member.get(), body))
}

impl Members {
    pub(super) fn text(&self, span: &Span) -> Option<&str> {
        (!span.is_empty()).then(|| &self.body[span.clone()])
    }

    /// This reads the body again.
    pub(super) fn raw_params(&self) -> &str {
        #[derive(Deserialize)]
        struct Body<'a> {
            #[serde(borrow)]
            params: Option<&'a RawValue>,
        }
        let params = serde_json::from_str(&self.body).map(|Body { params }| params);
        params.ok().flatten().map_or("{}", RawValue::get)
    }
}

impl Message {
    pub(crate) fn read(body: &Bytes, effort: usize, limits: JsonLimits) -> Result<Self, Malformed> {
        // Finding the id of a heavy body would take a pass over all of it.
        (limits.check_memory(body)).map_err(|error| Malformed::new(None, error))?;
        let text = ByteString::try_from(body.clone()).map_err(|_| {
            let error = Error::malformed(code::PARSE_ERROR, "the body is not UTF-8");
            Malformed::new(None, error)
        })?;
        let message = Self::parse(&text, effort)?;
        (limits.check_depth(body)).map_err(|error| Malformed::new(message.id(), error))?;
        Ok(message)
    }

    /// One that the library itself has written.
    pub(super) fn of_own(text: String) -> Result<Self, Error> {
        let effort = text.len();
        Self::parse(&text.into(), effort).map_err(|it| Error::internal(it.error))
    }

    fn parse(body: &ByteString, effort: usize) -> Result<Self, Malformed> {
        let parsed = match Parsed::<StrictValue>::parse_with_arguments(body) {
            Ok(mut parsed) => {
                let arguments = parsed.params.arguments.take().map(|read| read.0);
                return Ok(Self::of(body, effort, &parsed, arguments));
            }
            Err(fault) if fault.code == code::PARSE_ERROR => Err(fault),
            // Malformed arguments are left as text, to be refused after the caller's scopes are checked.
            Err(_) => Parsed::<&RawValue>::parse_with_arguments(body),
        };
        let parsed = parsed.map_err(|fault| {
            let error = Error::malformed(fault.code, fault.message);
            Malformed::new(fault.id.map(RawValue::get), error)
        })?;
        Ok(Self::of(body, effort, &parsed, None))
    }

    fn of<A>(
        body: &ByteString,
        effort: usize,
        parsed: &Parsed<'_, A>,
        arguments: Option<Value>,
    ) -> Self {
        let (span, params) = (|member| span_in(body, member), &parsed.params);
        let has_arguments = matches!(&*parsed.method, "tools/call" | "prompts/get");
        let method = standard_method(&parsed.method);
        Self(Arc::new(Contents {
            arguments: Mutex::new(arguments.filter(|read| has_arguments && read.is_object())),
            raw_arguments: OnceLock::new(),
            members: Members {
                body: body.clone(),
                effort,
                method: method.map_or_else(|| parsed.method.to_string().into(), Cow::Borrowed),
                id: span(parsed.id),
                name: Name::of(body, parsed),
                cursor: span(params.cursor),
                request_state: span(params.request_state),
                input_responses: span(params.input_responses),
                revision: span(params.meta.protocol_version),
                capabilities: span(params.meta.client_capabilities),
                log_level: params.meta.log_level,
                progress_token: span(params.meta.progress_token),
                traceparent: span(params.meta.traceparent),
                tracestate: span(params.meta.tracestate),
                client: None,
                answers: None,
            },
        }))
    }

    /// The bytes that it was read from.
    pub fn bytes(&self) -> &Bytes {
        self.0.members.body.as_bytes()
    }

    /// Its id as JSON text. A notification has none.
    pub fn id(&self) -> Option<&str> {
        self.0.members.text(&self.0.members.id)
    }

    /// Its method.
    pub fn method(&self) -> &str {
        &self.0.members.method
    }

    /// The revision that its `_meta` names, as only 2026-07-28 and later do.
    pub fn named_revision(&self) -> Option<Cow<'_, str>> {
        string(self.0.members.text(&self.0.members.revision)?)
    }

    /// Its `params` as JSON text. This reads the body again.
    pub fn raw_params(&self) -> &str {
        self.0.members.raw_params()
    }

    /// Says who sent it. The client's fields in its `_meta`, and any answers in it, are then ignored.
    pub fn set_client(&mut self, client: Arc<Client>) {
        self.members_mut().client = Some(client);
    }

    /// For a message with a [client](Self::set_client): the `inputResponses` and `requestState`,
    /// as JSON text, that answer an `input_required` result.
    pub fn set_answers(&mut self, responses: String, state: Option<String>) {
        self.members_mut().answers = Some(Arc::new((responses, state)));
    }

    pub(super) fn members_mut(&mut self) -> &mut Members {
        &mut Arc::get_mut(&mut self.0)
            .expect("a message is never shared")
            .members
    }

    pub(crate) fn declares_capabilities(&self) -> bool {
        self.0.members.body[self.0.members.capabilities.clone()].starts_with('{')
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Message").field("method", &self.method())).finish_non_exhaustive()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Client")
            .field("revision", &self.codec.revision()))
        .finish_non_exhaustive()
    }
}
