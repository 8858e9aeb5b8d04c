use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::response::{IntoResponse, Response};
use http::Request;
use pin_project_lite::pin_project;
use tower::{Layer, Service};

use super::{BearerLayer, Settings, hide_token};
use crate::auth::Principal;
use crate::error::Error;
use crate::layers::{ResponseFuture, take_ready};
use crate::telemetry::{Caller, Unserved};

impl<S> Layer<S> for BearerLayer {
    type Service = Bearer<S>;

    fn layer(&self, inner: S) -> Bearer<S> {
        Bearer {
            inner,
            layer: self.clone(),
        }
    }
}

/// The service of [`BearerLayer`].
#[derive(Debug, Clone)]
pub struct Bearer<S> {
    inner: S,
    layer: BearerLayer,
}

impl<S, B> Service<Request<B>> for Bearer<S>
where
    S: Service<Request<B>, Response: IntoResponse, Future: Send> + Clone + Send + 'static,
    B: Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = BearerFuture<S::Future, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        hide_token(request.headers_mut());
        let settings = self.layer.0.clone();
        if let Some(who) = settings.known_caller(request.headers()) {
            return settings.pass(Ok(who), false, request, &mut self.inner);
        }
        let mut inner = take_ready(&mut self.inner);
        let reply = ResponseFuture::boxed(async move {
            let (mut head, body) = request.into_parts();
            let found = settings.authenticate(&mut head).await;
            // The header is read last, so that a caller with no bound token does not pay for it.
            let uses_dpop = match &found {
                Ok(who) => who.as_ref().is_some_and(|who| who.bound_key().is_some()),
                Err(_) => true,
            } && settings.uses_dpop(&head.headers);
            settings
                .pass(
                    found,
                    uses_dpop,
                    Request::from_parts(head, body),
                    &mut inner,
                )
                .await
        });
        BearerFuture {
            reply,
            checked: None,
        }
    }
}

impl Settings {
    /// Checks the caller's scopes, and passes the request on.
    fn pass<S: Service<Request<B>>, B>(
        self: Arc<Self>,
        found: Result<Option<Principal>, Error>,
        uses_dpop: bool,
        mut request: Request<B>,
        inner: &mut S,
    ) -> BearerFuture<S::Future, S::Error> {
        let who = found.as_ref().ok().cloned().flatten();
        let allowed = found.and_then(|principal| {
            principal.map(|principal| request.extensions_mut().insert(principal));
            self.authorize(who.as_ref(), &request)
        });
        let reply = match allowed {
            Ok(()) => ResponseFuture::passed(inner.call(request)),
            Err(error) => {
                ResponseFuture::ready(Caller::of(request.extensions()).refuse(&error, None))
            }
        };
        BearerFuture {
            reply,
            checked: Some((self, who, uses_dpop)),
        }
    }
}

pin_project! {
    /// The response future of [`Bearer`].
    pub struct BearerFuture<F, E> {
        #[pin]
        reply: ResponseFuture<F, E>,
        // What completes a challenge in the reply, unless `reply` still has to find the caller.
        checked: Option<(Arc<Settings>, Option<Principal>, bool)>,
    }
}

impl<F, R, E> Future for BearerFuture<F, E>
where
    F: Future<Output = Result<R, E>>,
    R: IntoResponse,
{
    type Output = Result<Response, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut response = ready!(this.reply.poll(cx))?;
        if let Some((settings, who, uses_dpop)) = this.checked
            && response.status().is_client_error()
        {
            settings.complete_challenge(&mut response, who.as_ref(), *uses_dpop);
            if let Some((log, Unserved(reason))) = (settings.operations.as_ref())
                .and_then(|it| it.activity.as_ref())
                .zip(response.extensions().get())
            {
                log.refused(who.as_ref(), reason);
            }
        }
        Poll::Ready(Ok(response))
    }
}

impl<F, E> fmt::Debug for BearerFuture<F, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BearerFuture").finish_non_exhaustive()
    }
}
