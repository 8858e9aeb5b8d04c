mod media;
mod mirror;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use http::{Extensions, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use mcp_axum_protocol::{Message, MirroredParam, Revision, nests_deeper_than, outweighs};
use serde_json::Value;
use serde_json::value::RawValue;
use tower::{Layer, Service};

pub(crate) use self::media::check as check_media;
pub use self::media::{Accepted, refusal as media_refusal};
pub use self::mirror::unsupported as unsupported_revision;
pub(crate) use self::mirror::{check_mirrored_params, check_name_header};
use super::arrived::arrived;
use super::{ResponseFuture, Sent, body_limit, take_ready};
use crate::config::Limits;
use crate::error::{BuildError, Error};
use crate::schema::StrictValue;
use crate::telemetry::Caller;
use crate::wire::{Envelope, Members, SERVED, Translated, skim};

/// Pins the protocol revision, and parses the body once into an [`Envelope`].
///
/// A request passes only if it is a POST of one JSON-RPC message with the required `_meta`, and
/// `MCP-Protocol-Version`, `Mcp-Method` and `Mcp-Name` agree with its body. The inner service
/// still gets the body.
///
/// The router checks `Mcp-Param-*` against its own tools. In front of another MCP service, name
/// that service's tools with [`tool`](Self::tool).
#[derive(Debug, Clone)]
pub struct VersionLayer(Arc<Settings>);

#[derive(Debug, Clone)]
struct Settings {
    body_size: usize,
    json_depth: usize,
    json_memory: usize,
    mirrored: HashMap<String, Vec<MirroredParam>>,
    /// What a refusal names as supported.
    revisions: Cow<'static, [Revision]>,
    reads_arguments: bool,
}

impl VersionLayer {
    /// A layer that passes revision 2026-07-28 only, within `body_size`, `json_depth` and
    /// `json_memory`.
    ///
    /// The revision is in the name, so that no upgrade changes what a program accepts.
    pub fn v2026_07_28(limits: &Limits) -> Self {
        Self(Arc::new(Settings {
            body_size: limits.body_size,
            json_depth: limits.json_depth,
            json_memory: limits.most_json_memory(),
            mirrored: HashMap::new(),
            revisions: Cow::Borrowed(&[SERVED]),
            reads_arguments: false,
        }))
    }

    /// For the builder's stack, whose URL may serve other revisions too. The router there takes
    /// the arguments at once, so they are read in the same pass and never wait in memory.
    pub(crate) fn before_router(mut self, revisions: &[Revision]) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        (settings.revisions, settings.reads_arguments) = (revisions.to_vec().into(), true);
        self
    }

    /// Checks the `Mcp-Param-*` headers of calls to a tool with this input schema.
    pub fn tool(mut self, name: &str, input_schema: &Value) -> Result<Self, BuildError> {
        let params = MirroredParam::find_all(input_schema)
            .map_err(|problem| BuildError::entry("tool", name, problem))?;
        Arc::make_mut(&mut self.0)
            .mirrored
            .insert(name.to_owned(), params);
        Ok(self)
    }

    /// The envelope, or else the error with the id that it answers.
    pub(crate) fn envelope<'a>(
        &self,
        headers: &Sent<'_>,
        extensions: &Extensions,
        body: &'a Bytes,
    ) -> Result<Envelope, (Option<&'a str>, Error)> {
        self.0.envelope(headers, extensions, body)
    }
}

impl Settings {
    async fn read(
        &self,
        body: impl HttpBody<Data = Bytes, Error: Into<BoxError>>,
    ) -> Result<Bytes, Error> {
        match Limited::new(body, self.body_size).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(body_limit::too_large(self.body_size))
            }
            Err(_) => Err(body_limit::broken_off()),
        }
    }

    /// The request with its envelope, or the reply that refuses it.
    fn open(&self, mut head: Parts, body: Bytes) -> Result<Request<Body>, Box<Response>> {
        let envelope = self
            .envelope(&Sent::of(&head.headers), &head.extensions, &body)
            .map_err(|(id, error)| Caller::of(&head.extensions).refuse(&error, id))?;
        head.extensions.insert(envelope);
        // The router reads only the envelope.
        let body = match self.reads_arguments {
            true => Body::empty(),
            false => body.into(),
        };
        Ok(Request::from_parts(head, body))
    }

    fn envelope<'a>(
        &self,
        headers: &Sent<'_>,
        extensions: &Extensions,
        body: &'a Bytes,
    ) -> Result<Envelope, (Option<&'a str>, Error)> {
        let revision = extensions
            .get()
            .map_or(SERVED, |Translated(revision)| *revision);
        if outweighs(body, self.json_memory) {
            // Finding its id would take a pass over the whole body.
            return Err((None, Error::too_heavy(self.json_memory)));
        }
        let mut members = Members::default();
        let skimmed = self.reads_arguments.then(|| skim(body, &mut members));
        let arguments = match skimmed.flatten() {
            Some(arguments) => arguments,
            None => self.parse(body, &mut members)?,
        };
        let is_used = matches!(&*members.method, "tools/call" | "prompts/get");
        let arguments = arguments.filter(|read| is_used && read.is_object());
        self.check(headers, revision, body, &members, arguments)
            .map_err(|error| (members.id, error))
    }

    /// Fills `members`, and gives the arguments if it has read them.
    fn parse<'a>(
        &self,
        body: &'a [u8],
        members: &mut Members<'a>,
    ) -> Result<Option<Value>, (Option<&'a str>, Error)> {
        // Arguments that are malformed are left raw, for the router to refuse in its turn.
        if self.reads_arguments
            && let Ok(message) = Message::<StrictValue>::parse_with_arguments(body)
        {
            let arguments;
            (*members, arguments) = Members::of(message);
            return Ok(arguments.map(|read| read.0));
        }
        let message = Message::parse(body).map_err(|fault| {
            let error = Error::malformed(fault.code, fault.message);
            (fault.id.map(RawValue::get), error)
        })?;
        *members = Members::of(message).0;
        Ok(None)
    }

    fn check(
        &self,
        headers: &Sent<'_>,
        revision: Revision,
        body: &Bytes,
        message: &Members<'_>,
        arguments: Option<Value>,
    ) -> Result<Envelope, Error> {
        if nests_deeper_than(body, self.json_depth) {
            return Err(Error::over_limit(
                StatusCode::BAD_REQUEST,
                "json_depth",
                self.json_depth,
            ));
        }
        mirror::check_revision(headers, body, message, &self.revisions)?;
        let envelope = Envelope::new(body, message, arguments, revision)?;
        mirror::check_target(headers, &envelope)?;
        if let Some(params) = envelope.name().and_then(|name| self.mirrored.get(name))
            && envelope.method() == "tools/call"
        {
            check_mirrored_params(headers.map, params, &envelope.arguments()?)?;
        }
        Ok(envelope)
    }
}

impl<S> Layer<S> for VersionLayer {
    type Service = Version<S>;

    fn layer(&self, inner: S) -> Version<S> {
        Version {
            inner,
            settings: self.0.clone(),
        }
    }
}

/// The service of [`VersionLayer`].
#[derive(Debug, Clone)]
pub struct Version<S> {
    inner: S,
    settings: Arc<Settings>,
}

impl<S, B> Service<Request<B>> for Version<S>
where
    S: Service<Request<Body>, Response: IntoResponse, Future: Send> + Clone + Send + 'static,
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        if let Some(refusal) = media::refusal(request.method(), request.headers()) {
            return ResponseFuture::refused(Caller::of(request.extensions()).audit(refusal));
        }
        let (head, body) = request.into_parts();
        let body = match arrived(Body::new(body), self.settings.body_size) {
            Ok(body) => {
                return match self.settings.open(head, body) {
                    Ok(request) => ResponseFuture::passed(self.inner.call(request)),
                    Err(refusal) => ResponseFuture::refused(*refusal),
                };
            }
            Err(body) => body,
        };
        let Self {
            mut inner,
            settings,
        } = take_ready(self);
        ResponseFuture::boxed(async move {
            let opened = match settings.read(body).await {
                Ok(body) => settings.open(head, body),
                Err(error) => return Ok(Caller::of(&head.extensions).refuse(&error, None)),
            };
            match opened {
                Ok(request) => Ok(inner.call(request).await?.into_response()),
                Err(refusal) => Ok(*refusal),
            }
        })
    }
}
