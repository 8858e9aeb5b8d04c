mod headers;
mod media;
mod mirror;
mod parse_charge;
mod transport;

use std::collections::HashMap;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::ALLOW;
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use mcp_axum_protocol::{MirroredParam, Revision};
use serde_json::Value;
use tower::{Layer, Service};

use self::headers::Headers;
pub(crate) use self::headers::Target;
pub use self::media::Accepted;
pub(crate) use self::mirror::{check_mirrored_params, check_mirrored_target, check_name_header};
use self::parse_charge::{ParseCharge, SMALL_BODY};
pub use self::transport::Transport;
use super::arrived::arrived;
use super::{ResponseFuture, body_limit, take_ready};
use crate::config::{JsonLimits, Limits};
use crate::error::{BuildError, Error};
use crate::runtime::Runtime;
use crate::telemetry::{Caller, refuse};
use crate::util::effort::effort_of;
use crate::wire::{Envelope, Malformed, Message, SERVED};

/// Pins the protocol revision, and parses the body once into an [`Envelope`].
///
/// A request passes only if it is a POST of one JSON-RPC message with the required `_meta`, and
/// `MCP-Protocol-Version`, `Mcp-Method` and `Mcp-Name` agree with its body. The inner service
/// still gets the body.
///
/// In front of an endpoint, take [`Mcp::version_layer`](crate::Mcp::version_layer). In front of
/// another MCP service, name that service's tools with [`tool`](Self::tool).
///
/// | Request | Status | Code |
/// |---|---|---|
/// | Not JSON | 400 | -32700 |
/// | A batch, `"id": null`, or a repeated `method` | 400 | -32600 |
/// | `_meta` without the revision or the client's capabilities; a repeated `name` | 400 | -32602 |
/// | `MCP-Protocol-Version`, `Mcp-Method`, `Mcp-Name` or `Mcp-Param-*` is missing, repeated, or differs from the body | 400 | -32020 |
/// | Another revision | 400 | -32022 |
#[derive(Debug, Clone)]
pub struct VersionLayer(Arc<Settings>);

#[derive(Clone)]
struct Settings {
    body_size: usize,
    json: JsonLimits,
    mirrored: HashMap<String, Vec<MirroredParam>>,
    /// What a refusal names as supported.
    revisions: Vec<Revision>,
    charge: ParseCharge,
    older: Option<Arc<dyn Transport>>,
    /// Whether this URL is for `older` alone.
    is_older_only: bool,
}

impl VersionLayer {
    /// A layer that passes revision 2026-07-28 only, within `body_size`, `json_depth` and
    /// `json_memory`.
    ///
    /// The revision is in the name, so that no upgrade changes what a program accepts.
    pub fn v2026_07_28(limits: &Limits) -> Self {
        Self(Arc::new(Settings {
            body_size: limits.body_size,
            json: limits.json(),
            mirrored: HashMap::new(),
            revisions: vec![SERVED],
            charge: ParseCharge::default(),
            older: None,
            is_older_only: false,
        }))
    }

    /// The layer at an endpoint's own path, where `older` serves any other revisions.
    pub(crate) fn of_endpoint(runtime: &Runtime, older: Option<Arc<dyn Transport>>) -> Self {
        let mut layer = Self::v2026_07_28(&runtime.settings.limits);
        let settings = Arc::make_mut(&mut layer.0);
        settings.revisions.clone_from(&runtime.settings.revisions);
        settings.charge = ParseCharge(Some(runtime.quotas.clone()));
        settings.older = older;
        layer
    }

    /// The layer at a path that only `older` serves.
    pub(crate) fn of_transport(runtime: &Runtime, older: Arc<dyn Transport>) -> Self {
        let mut layer = Self::of_endpoint(runtime, Some(older));
        Arc::make_mut(&mut layer.0).is_older_only = true;
        layer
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

    pub(crate) fn without_older(mut self) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        (settings.older, settings.revisions) = (None, vec![SERVED]);
        self
    }
}

impl Settings {
    async fn read(&self, body: Body) -> Result<Bytes, Error> {
        match Limited::new(body, self.body_size).collect().await {
            Ok(body) => Ok(body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(body_limit::too_large(self.body_size))
            }
            Err(_) => Err(body_limit::broken_off()),
        }
    }

    /// Passes a request to `inner` with its envelope, or to the transport of its revision.
    fn serve<S>(
        &self,
        mut head: Parts,
        body: Bytes,
        effort: usize,
        inner: &mut S,
    ) -> ResponseFuture<S::Future, S::Error>
    where
        S: Service<Request<Body>> + Clone + Send + 'static,
    {
        let size = body.len();

        let mut headers = Headers::of(&head.headers);
        if let Some(older) = &self.older
            && (self.is_older_only || !transport::is_current(&head.method, &headers))
        {
            let (caller, charge) = (Caller::of(&head.extensions), self.charge.clone());
            match older.clone().serve(Box::new(head), body.clone()) {
                Ok(serving) => {
                    // A transport does not keep its endpoint alive, so the request must.
                    let endpoint = inner.clone();
                    let settled = move |response| {
                        drop(endpoint);
                        charge.settle(&caller, size, response).map(Ok)
                    };
                    return ResponseFuture::boxed(serving.then(settled));
                }
                Err(given_back) => head = *given_back,
            }
            headers = Headers::of(&head.headers);
        }
        match self.envelope(&head.method, &headers, &body, effort) {
            Ok(envelope) => {
                head.extensions.insert(envelope);
                ResponseFuture::passed(inner.call(Request::from_parts(head, body.into())))
            }
            Err(fault) => ResponseFuture::boxed(self.refuse(&head, size, &fault).map(Ok)),
        }
    }

    fn envelope(
        &self,
        method: &Method,
        headers: &Headers<'_>,
        body: &Bytes,
        effort: usize,
    ) -> Result<Envelope, Malformed> {
        media::check(method, headers).map_err(|error| Malformed::new(None, error))?;
        let message = Message::read(body, effort, self.json)?;
        mirror::check_revision(headers, &message, &self.revisions)
            .map_err(|error| Malformed::new(message.id(), error))?;
        let envelope = Envelope::new(message)?;
        self.check_mirrors(headers, &envelope)
            .map_err(|error| Malformed::new(envelope.id(), error))?;
        Ok(envelope)
    }

    fn check_mirrors(&self, headers: &Headers<'_>, envelope: &Envelope) -> Result<(), Error> {
        check_mirrored_target(headers.target, envelope)?;
        match envelope.name().and_then(|name| self.mirrored.get(name)) {
            Some(params) if envelope.method() == "tools/call" => {
                check_mirrored_params(headers.map, envelope, params, &envelope.arguments()?)
            }
            _ => Ok(()),
        }
    }

    fn refuse(
        &self,
        head: &Parts,
        size: usize,
        fault: &Malformed,
    ) -> impl Future<Output = Response> + use<> {
        let mut response = refuse(&fault.error, fault.id.as_deref());
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            let allowed = HeaderValue::from_static("POST");
            response.headers_mut().insert(ALLOW, allowed);
        }
        (self.charge).settle(&Caller::of(&head.extensions), size, response)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.revisions.fmt(f)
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
        let (head, body) = request.into_parts();
        let body = match arrived(Body::new(body), self.settings.body_size.min(SMALL_BODY)) {
            Ok(body) => {
                let effort = body.len();
                return self.settings.serve(head, body, effort, &mut self.inner);
            }
            Err(body) => body,
        };
        let Self {
            mut inner,
            settings,
        } = take_ready(self);
        ResponseFuture::boxed(async move {
            // A request that its headers rule out is not worth waiting for.
            let allowed = match settings.older {
                Some(_) => Ok(()),
                None => media::check(&head.method, &Headers::of(&head.headers)),
            };
            let read = match allowed {
                Ok(()) => settings.read(body).await,
                Err(error) => Err(error),
            };
            match read {
                Ok(body) => {
                    let (size, effort) = (body.len(), effort_of(&body));
                    let mut turn = settings.charge.turn(&head, size).await;
                    let serve = |head| settings.serve(head, body, effort, &mut inner);
                    let mut serving = pin!(settings.charge.parse(head, size, effort, serve));
                    // The turn lasts until the request first waits for something.
                    poll_fn(|cx| {
                        let _turn = turn.take();
                        serving.as_mut().poll(cx)
                    })
                    .await
                }
                Err(error) => Ok(settings
                    .refuse(&head, 0, &Malformed::new(None, error))
                    .await),
            }
        })
    }
}
