//! A transaction for the app's own routes.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use tower::{Layer, Service};

use super::app_request::{AppRequest, Site};
use crate::auth::{self, Extracting, IntoPrincipal};
use crate::dispatch::Serving;
use crate::layers::ResponseFuture;
use crate::route::EarlyCommit;
use crate::store::Store;

/// Lets a handler that takes `Tx` serve the app's own website as well as agents.
///
/// A transaction starts when a handler takes `Tx`, once the body has arrived, or its first 2 MiB. It
/// commits if the response's status is below 400, and rolls back otherwise, if the client leaves first,
/// or after the endpoint's `call_time`. When a tool calls the route, `Tx` is that call's transaction.
///
/// Put this inside any layer that writes to the database on the way out, as a session layer does.
/// On SQLite that layer would otherwise wait for the transaction.
///
/// ```
/// # use axum::{Router, routing::post};
/// # async fn add_note() {}
/// # fn app(store: mcp_axum::store::MemoryStore) -> Router {
/// Router::new()
///     .route("/notes", post(add_note))
///     .layer(mcp_axum::layer::TxLayer::new(store))
/// # }
/// ```
///
/// `Emitter`, `Notifier` and `Handles` join the transaction. They belong to the endpoint that was
/// last built on the store, unless an `Extension(mcp)` names another.
#[derive(Clone)]
pub struct TxLayer(Site);

impl TxLayer {
    /// A layer whose transactions are this store's.
    pub fn new(store: impl Store) -> Self {
        Self(Site {
            store: Arc::new(store),
            login: None,
            stand_in: Arc::default(),
        })
    }

    /// Says who the website's user is: an async function over any extractors, as for the
    /// builder's [`login`](crate::McpBuilder::login). Events are then about that user, and a
    /// handler can take [`Principal`](crate::Principal). Give the issuer, subject and tenant of the user's tokens.
    ///
    /// It runs only for a handler that takes one of the library's extractors. `None`, or a
    /// refusal, turns nobody away: the request then has no principal.
    #[must_use]
    pub fn login<F, T: 'static>(self, login: F) -> Self
    where
        F: Extracting<T, (), Output: IntoPrincipal>,
    {
        self.login_with_state((), login)
    }

    /// As [`login`](Self::login), for extractors that need the app's state.
    #[must_use]
    pub fn login_with_state<F, T: 'static, S>(mut self, state: S, login: F) -> Self
    where
        F: Extracting<T, S, Output: IntoPrincipal>,
        S: Send + Sync + 'static,
    {
        self.0.login = Some(auth::login(state, login));
        self
    }
}

impl<S> Layer<S> for TxLayer {
    type Service = TxService<S>;

    fn layer(&self, inner: S) -> TxService<S> {
        TxService {
            inner,
            layer: self.clone(),
        }
    }
}

/// The service of [`TxLayer`].
#[derive(Debug, Clone)]
pub struct TxService<S> {
    inner: S,
    layer: TxLayer,
}

impl<S> Service<Request> for TxService<S>
where
    S: Service<Request, Response: IntoResponse, Error: Send + 'static, Future: Send + 'static>,
{
    type Response = Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request) -> Self::Future {
        let outer = request.extensions().get::<Arc<AppRequest>>();
        if outer.is_some_and(|outer| outer.has_begun())
            || request.extensions().get::<Serving>().is_some()
        {
            return EarlyCommit::around(&mut self.inner, request);
        }
        let ending = AppRequest::attach(self.layer.0.clone(), &mut request);
        let handling = self.inner.call(request);
        ResponseFuture::boxed(async move {
            let handling = async { handling.await.map(IntoResponse::into_response) };
            let settled = ending.settle(handling).await;
            settled.unwrap_or_else(|error| Ok(error.into_response()))
        })
    }
}

impl fmt::Debug for TxLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TxLayer").finish_non_exhaustive()
    }
}
