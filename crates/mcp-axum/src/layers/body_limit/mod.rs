mod budget;
mod pace;

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{Request, StatusCode, Version};
use http_body_util::BodyExt;
use mcp_axum_protocol::code;
use tower::{Layer, Service};

use self::budget::Budget;
use self::pace::Pace;
use super::arrived::arrived;
use super::{ResponseFuture, take_ready};
use crate::auth::Principal;
use crate::config::Limits;
use crate::error::Error;
use crate::runtime::TOKEN_BYTES;
use crate::telemetry::Caller;

/// Reads the whole request body within four of the [`Limits`], and passes it on from memory.
///
/// | Limit | Reply |
/// |---|---|
/// | `body_size`, whether the length is declared or not | 413 |
/// | `upload_time` | 408 |
/// | `call_rate`, which sets the pace of a principal's large bodies | A wait, and after about 10 s a 429 |
/// | `upload_budget`, or a principal's quarter of it | 503 or 429, with `Retry-After` |
///
/// The budget counts memory as it is taken, so declaring a large body reserves nothing. Clones
/// of the layer share one budget.
#[derive(Debug, Clone)]
pub struct BodyLimitLayer(Arc<Settings>);

#[derive(Debug)]
struct Settings {
    body_size: usize,
    upload_time: Duration,
    budget: Arc<Budget>,
    pace: Option<Pace>,
}

impl BodyLimitLayer {
    /// A layer that enforces the body limits among `limits`.
    pub fn new(limits: &Limits) -> Self {
        Self(Arc::new(Settings {
            body_size: limits.body_size,
            upload_time: limits.upload_time,
            budget: Arc::new(Budget::new(limits)),
            pace: Pace::new(limits),
        }))
    }

    pub(crate) async fn read(&self, body: Body, who: Option<&Principal>) -> Result<Bytes, Error> {
        let declared = body
            .size_hint()
            .exact()
            .and_then(|length| usize::try_from(length).ok());
        self.0.read_in_turn(body, declared, who, false).await
    }
}

impl Default for BodyLimitLayer {
    fn default() -> Self {
        Self::new(&Limits::default())
    }
}

pub(super) fn too_large(body_size: usize) -> Error {
    Error::over_limit(
        StatusCode::PAYLOAD_TOO_LARGE,
        "body_size",
        format_args!("{body_size} bytes"),
    )
}

pub(super) fn broken_off() -> Error {
    Error::malformed(
        code::PARSE_ERROR,
        "the request body ended early or is not valid HTTP",
    )
}

impl Settings {
    /// `can_wait_unread` says that no other request shares the body's connection. On HTTP/2 an
    /// unread body uses up the window of all streams, which behind a proxy are other callers'.
    async fn read_in_turn(
        &self,
        body: impl HttpBody<Data = Bytes>,
        declared: Option<usize>,
        who: Option<&Principal>,
        can_wait_unread: bool,
    ) -> Result<Bytes, Error> {
        let turn = async |size| match self.pace.as_ref().zip(who) {
            Some((pace, who)) if size >= TOKEN_BYTES => Box::pin(pace.wait(who, size)).await,
            _ => Ok(()),
        };
        let known = declared.filter(|_| can_wait_unread).unwrap_or(0);
        turn(known).await?;
        let bytes = self.read_in_time(body, declared, who).await?;
        turn(bytes.len().saturating_sub(known)).await?;
        Ok(bytes)
    }

    async fn read_in_time(
        &self,
        body: impl HttpBody<Data = Bytes>,
        declared: Option<usize>,
        who: Option<&Principal>,
    ) -> Result<Bytes, Error> {
        let too_slow = async {
            tokio::time::sleep(self.upload_time).await;
            Error::over_limit(
                StatusCode::REQUEST_TIMEOUT,
                "upload_time",
                format_args!("{:?}", self.upload_time),
            )
        };
        // A body that has already arrived starts no timer.
        crate::util::race::unless(self.read(body, declared, who), too_slow).await?
    }

    async fn read(
        &self,
        body: impl HttpBody<Data = Bytes>,
        declared: Option<usize>,
        who: Option<&Principal>,
    ) -> Result<Bytes, Error> {
        let mut body = pin!(body);
        let mut charge = self.budget.open(who);
        let mut buffer = Vec::new();
        while let Some(frame) = body
            .frame()
            .await
            .map(|frame| frame.map_err(|_| broken_off()))
        {
            let Ok(data) = frame?.into_data() else {
                continue;
            };
            let length = buffer.len() + data.len();
            if length > self.body_size {
                return Err(too_large(self.body_size));
            }
            if buffer.is_empty() && body.is_end_stream() {
                return Ok(data);
            }
            if length > buffer.capacity() {
                // Frames are copied, since a small one can pin a large read buffer.
                let capacity = length
                    .saturating_mul(4)
                    .min(declared.unwrap_or(self.body_size))
                    .max(length);
                charge.raise_to(capacity)?;
                buffer.reserve_exact(capacity - buffer.len());
            }
            buffer.extend_from_slice(&data);
        }
        Ok(charge.into_body(buffer))
    }
}

impl<S> Layer<S> for BodyLimitLayer {
    type Service = BodyLimit<S>;

    fn layer(&self, inner: S) -> BodyLimit<S> {
        BodyLimit {
            inner,
            settings: self.0.clone(),
        }
    }
}

/// The service of [`BodyLimitLayer`].
#[derive(Debug, Clone)]
pub struct BodyLimit<S> {
    inner: S,
    settings: Arc<Settings>,
}

impl<S, B> Service<Request<B>> for BodyLimit<S>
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
        let declared = request.body().size_hint().exact().or_else(|| {
            request
                .headers()
                .get(CONTENT_LENGTH)?
                .to_str()
                .ok()?
                .parse()
                .ok()
        });
        let declared = declared.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > self.settings.body_size) {
            let error = too_large(self.settings.body_size);
            return ResponseFuture::ready(Caller::of(request.extensions()).refuse(&error, None));
        }
        let (head, body) = request.into_parts();
        let body = match arrived(Body::new(body), self.settings.body_size) {
            Ok(bytes) => {
                return ResponseFuture::passed(
                    self.inner.call(Request::from_parts(head, bytes.into())),
                );
            }
            Err(body) => body,
        };
        let Self {
            mut inner,
            settings,
        } = take_ready(self);
        ResponseFuture::boxed(async move {
            let (who, is_http1) = (head.extensions.get(), head.version < Version::HTTP_2);
            match settings.read_in_turn(body, declared, who, is_http1).await {
                Ok(bytes) => Ok(inner
                    .call(Request::from_parts(head, bytes.into()))
                    .await?
                    .into_response()),
                Err(error) => Ok(Caller::of(&head.extensions).refuse(&error, None)),
            }
        })
    }
}
