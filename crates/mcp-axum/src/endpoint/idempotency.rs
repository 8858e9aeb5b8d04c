//! Idempotency for a REST route.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, to_bytes};
use axum::extract::{MatchedPath, OriginalUri, Request};
use axum::response::{IntoResponse, Response};
use data_encoding::BASE64;
use futures_util::FutureExt;
use http::header::SET_COOKIE;
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use mcp_axum_protocol::outweighs;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tower::{Layer, Service};
use tracing::Instrument;

use super::{AppRequest, Mcp};
use crate::auth::{Principal, refuse_credentials};
use crate::call::{AbandonOnDrop, Transactional, Unit, Verdict};
use crate::config::Work;
use crate::dispatch::Serving;
use crate::error::Error;
use crate::layers::{ResponseFuture, take_ready};
use crate::route::EarlyCommit;
use crate::schema;
use crate::state::Key;
use crate::util::digest;
use crate::util::race::unless;

/// Gives a REST route the guarantees of an idempotent tool, for requests with an
/// `Idempotency-Key` header. Get it from [`Mcp::idempotency_layer`], and put it inside the bearer
/// layer.
///
/// | Request | Reply |
/// |---|---|
/// | The same key, query and body | The first reply, with `Idempotent-Replayed: true` |
/// | The same key with another query or body | 422 |
/// | The first request is still running | 409 with `Retry-After` |
/// | The first request's outcome is unknown | 409 |
/// | A key and credentials, but no [`Principal`] | 403 |
/// | A key, where the builder was given no [`store`](crate::McpBuilder::store) | 500 |
///
/// A key belongs to its principal, tenant, method and path. A started request finishes even if
/// the client leaves. It counts as a call in the endpoint's limits and in its shutdown. Replies
/// are held in memory, and `Set-Cookie` is not replayed.
#[derive(Debug, Clone)]
pub struct IdempotencyLayer {
    mcp: Mcp,
    transactional: Option<Arc<Transactional>>,
    required: bool,
    anonymous: bool,
}

impl IdempotencyLayer {
    pub(crate) fn new(mcp: Mcp) -> Self {
        Self {
            mcp,
            transactional: None,
            required: false,
            anonymous: false,
        }
    }

    /// Says that the handler takes `Tx`, so that its key is claimed in that transaction from the
    /// start. This saves two writes. Once a request has shown the declaration to be true, a crash
    /// before the handler leaves the key unused, also after a restart.
    #[must_use]
    pub fn transactional(mut self) -> Self {
        self.transactional = Some(Arc::default());
        self
    }

    /// Refuses a request that has no key, with a 400.
    #[must_use]
    pub fn required(mut self) -> Self {
        self.required = true;
        self
    }

    /// Says that this route's callers with no [`Principal`] are anonymous, whatever cookies or
    /// other credentials they send. They share one set of keys.
    #[must_use]
    pub fn anonymous(mut self) -> Self {
        self.anonymous = true;
        self
    }

    /// Refuses a request whose key could be forgotten, or mixed up with another user's.
    fn check_key_is_safe(&self, head: &Parts) -> Result<(), Error> {
        let settings = &self.mcp.runtime().settings;
        if !settings.has_named_store {
            return Err(Error::needs_a_store("idempotency_layer"));
        }
        // The endpoint's login may not have run, since this layer can be stacked outside it.
        let all_are_anonymous = settings.policy.allows_anonymous && !settings.policy.authenticates;
        if self.anonymous || all_are_anonymous || head.extensions.get::<Principal>().is_some() {
            return Ok(());
        }
        refuse_credentials(head, &[])
    }

    fn key(&self, head: &Parts, body: &[u8]) -> Result<Option<Key>, Error> {
        let values: Vec<_> = head
            .headers
            .get_all("idempotency-key")
            .iter()
            .map(HeaderValue::to_str)
            .collect();
        let text = match values[..] {
            [] if !self.required => return Ok(None),
            [Ok(text)] => text.trim(),
            _ => {
                return Err(Error::refused_input(
                    "Send one Idempotency-Key header, of ASCII text such as a UUID.",
                ));
            }
        };
        self.check_key_is_safe(head)?;
        // The IETF draft quotes the key, and most clients do not.
        let text = text
            .strip_prefix('"')
            .and_then(|text| text.strip_suffix('"'))
            .unwrap_or(text);
        let uri = head
            .extensions
            .get()
            .map_or(&head.uri, |OriginalUri(uri)| uri);
        let json_memory = self.mcp.runtime().settings.limits.most_json_memory();
        let json = str::from_utf8(body)
            .ok()
            .filter(|_| !outweighs(body, json_memory))
            .and_then(|text| schema::parse_object("body", text).ok());
        let content = json.map_or_else(
            || digest::of(&[body]),
            |json| digest::of_json_without_nulls(&json),
        );
        let request = digest::of(&[uri.query().unwrap_or_default().as_bytes(), &content]);
        Key::new(
            head.extensions.get(),
            &format!("{} {}", head.method, uri.path()),
            text,
            request,
        )
        .map(Some)
    }

    async fn serve<S>(
        self,
        mut inner: S,
        request: Request,
    ) -> Result<Result<Response, S::Error>, Error>
    where
        S: Service<Request, Response: IntoResponse, Error: Send + 'static, Future: Send>
            + Send
            + 'static,
    {
        let (runtime, (mut head, body)) = (self.mcp.runtime().clone(), request.into_parts());
        let limits = &runtime.settings.limits;
        if let Some(user) = AppRequest::user(&mut head).await? {
            head.extensions.insert(user);
        }
        runtime.settings.policy.admit(head.extensions.get())?;
        let mut permit = runtime.quotas.admit(Work::Call, head.extensions.get())?;
        permit.confirm().await?;
        if let Some(who) = head.extensions.get_mut::<Principal>() {
            who.record_required_scopes();
        }
        let body = self
            .mcp
            .body_limit()
            .read(body, head.extensions.get())
            .await?;
        let unit = AbandonOnDrop(Unit::new(
            runtime.clone(),
            head.extensions.get(),
            self.key(&head, &body)?,
        ));
        head.extensions.insert(self.mcp);
        head.extensions.insert(unit.0.clone());

        let (call_time, result_size) = (limits.call_time, limits.result_size);
        let work = async move {
            let unit = unit;
            let (method, path) = (head.method.clone(), head.extensions.get().cloned());
            let route = || {
                path.as_ref()
                    .map(|path: &MatchedPath| format!("{method} {}", path.as_str()))
            };
            let recorded = match &self.transactional {
                Some(it) if unit.0.key().is_none() || it.is_proven() => unit.0.claim(true).await,
                declared => {
                    declared.iter().for_each(|it| it.declare(&unit.0, route));
                    unit.0.claim_movably().await
                }
            };

            if let Some(recorded) = recorded? {
                return replay(&recorded).map(Ok);
            }
            let handling = inner.call(Request::from_parts(head, body.into()));
            let handled = unless(handling, poll_fn(|cx| unit.0.poll_lost(cx))).await?;
            let response = match handled.map(IntoResponse::into_response) {
                Ok(response) => response,
                Err(error) => return Ok(Err(error)),
            };
            if let Some(transactional) = &self.transactional {
                let succeeded = response.status() < StatusCode::BAD_REQUEST;
                transactional.learn_from(&unit.0, succeeded, route);
            }
            settle(&unit.0, response, result_size).await.map(Ok)
        };
        let supervised = async move {
            let _permit = permit;
            unless(
                AssertUnwindSafe(work).catch_unwind(),
                runtime.quotas.out_of_time("call_time", call_time),
            )
            .await?
            .map_err(|_| Error::panicked())?
        };
        tokio::spawn(supervised.in_current_span())
            .await
            .map_err(Error::internal)?
    }
}

#[derive(Serialize, Deserialize)]
struct Recorded {
    status: u16,
    /// Values and the body are in Base64, since neither need be text.
    headers: Vec<(String, String)>,
    body: String,
}

async fn settle(unit: &Unit, response: Response, result_size: usize) -> Result<Response, Error> {
    let (head, body) = response.into_parts();
    let body = to_bytes(body, result_size).await.map_err(|error| {
        Error::cut_off("result_size", format_args!("{result_size} bytes")).with_detail(error)
    })?;
    let headers = head
        .headers
        .iter()
        .filter(|(name, _)| *name != SET_COOKIE)
        .map(|(name, value)| (name.to_string(), BASE64.encode(value.as_bytes())));
    let recorded = to_raw_value(&Recorded {
        status: head.status.as_u16(),
        headers: headers.collect(),
        body: BASE64.encode(&body),
    })
    .map_err(Error::internal)?;
    let verdict = if head.status < StatusCode::BAD_REQUEST {
        Verdict::Succeeded(recorded)
    } else {
        Verdict::of_failure(head.status, head.extensions.get().and_then(Error::effect))
            .unwrap_or(Verdict::Failed(recorded))
    };
    unit.finish(verdict).await?;
    Ok(Response::from_parts(head, body.into()))
}

fn replay(recorded: &RawValue) -> Result<Response, Error> {
    let recorded: Recorded = serde_json::from_str(recorded.get()).map_err(Error::internal)?;
    let decode = |text: &str| BASE64.decode(text.as_bytes()).map_err(Error::internal);
    let mut response = Response::builder()
        .status(recorded.status)
        .header("idempotent-replayed", "true");
    for (name, value) in &recorded.headers {
        response = response.header(name, decode(value)?);
    }
    response
        .body(Body::from(decode(&recorded.body)?))
        .map_err(Error::internal)
}

impl<S> Layer<S> for IdempotencyLayer {
    type Service = Idempotency<S>;

    fn layer(&self, inner: S) -> Idempotency<S> {
        let mut layer = self.clone();
        // Each route has to show for itself that it takes the transaction.
        layer.transactional = layer.transactional.map(|_| Arc::default());
        Idempotency { inner, layer }
    }
}

/// The service of [`IdempotencyLayer`].
#[derive(Debug, Clone)]
pub struct Idempotency<S> {
    inner: S,
    layer: IdempotencyLayer,
}

impl<S> Service<Request> for Idempotency<S>
where
    S: Service<Request, Response: IntoResponse, Error: Send + 'static, Future: Send>
        + Clone
        + Send
        + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request) -> Self::Future {
        // A read needs no key and no transaction, so the layer can wrap a route with both kinds.
        // A route tool's request is already inside its call's key and transaction.
        let serving = request.extensions().get::<Serving>();
        let has_key = serving
            .map(|serving| serving.call.unit().key().is_some() || serving.call.unit().is_preview());
        let wants_key = self.layer.required || request.headers().contains_key("idempotency-key");
        if has_key == Some(false) && wants_key && !request.method().is_safe() {
            let problem = "a tool calls a route that requires an idempotency key, or sends it one; make the tool `idempotent`";
            return ResponseFuture::ready(Error::internal(problem).into_response());
        }
        if request.method().is_safe() || has_key.is_some() {
            request.extensions_mut().insert(self.layer.mcp.clone());
            return EarlyCommit::around(&mut self.inner, request);
        }
        let Self { inner, layer } = take_ready(self);
        ResponseFuture::boxed(
            layer
                .serve(inner, request)
                .map(|served| served.unwrap_or_else(|error| Ok(error.into_response()))),
        )
    }
}
