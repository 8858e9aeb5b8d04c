//! How an operation finds its way through the layers.
//!
//! Each layer is built once, around [`Next`], and the operation carries the rest of its
//! chain. So one layer can wrap many entries and still have one semaphore.

use std::any::TypeId;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::BoxError;
use futures_util::FutureExt;
use tower::limit::ConcurrencyLimit;
use tower::util::BoxCloneSyncService;
use tower::{Layer, Service, ServiceExt, service_fn};

use super::{Operation, Outcome, asking};
use crate::error::Error;
use crate::handler::{Erased, Invocation, Running};

pub(crate) type Layered = BoxCloneSyncService<Operation, Outcome, Error>;

/// A tower layer that can wrap operations. It is implemented for every layer that fits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a layer over MCP operations",
    note = "its service must be `Clone`, take an `Operation` and give an `Outcome`; `mcp_axum::operation::from_fn` makes one",
    note = "a layer over HTTP requests goes on the router that `Mcp::router` gives"
)]
pub trait OperationLayer:
    Layer<
        Next,
        Service: Service<
            Operation,
            Response = Outcome,
            Error: Into<BoxError>,
            Future: Send + 'static,
        > + Clone
                     + Send
                     + Sync
                     + 'static,
    >
{
}

#[diagnostic::do_not_recommend]
impl<L> OperationLayer for L where
    L: Layer<
            Next,
            Service: Service<
                Operation,
                Response = Outcome,
                Error: Into<BoxError>,
                Future: Send + 'static,
            > + Clone
                         + Send
                         + Sync
                         + 'static,
        >
{
}

pub(crate) fn layered<L: OperationLayer>(layer: L) -> Layered {
    let service = layer.layer(Next(()));
    let service = Layered::new(service.map_err(
        |error: <L::Service as Service<Operation>>::Error| Error::from_layer(error.into()),
    ));
    if TypeId::of::<L::Service>() != TypeId::of::<ConcurrencyLimit<Next>>() {
        return service;
    }
    let limit = Arc::new(());
    Layered::new(service_fn(move |mut operation: Operation| -> Running {
        let held = operation
            .call
            .is_step
            .then(|| operation.extensions().get::<HeldPlaces>());
        let is_held = held
            .flatten()
            .is_some_and(|held| held.0.iter().any(|it| Arc::ptr_eq(it, &limit)));
        // A running task holds a place in the limit, so a request to cancel it must not wait for one.
        if operation.is_recheck() || is_held {
            return operation.advance();
        }
        if (operation.call.spec.as_ref()).is_some_and(|it| it.oversight.runs_plans) {
            operation
                .extensions_mut()
                .get_or_insert_default::<HeldPlaces>()
                .0
                .push(limit.clone());
        }
        let mut service = service.clone();
        if !operation.call.is_step {
            return Box::pin(service.oneshot(operation));
        }
        // Those who hold the places may be waiting for the step's transaction.
        Box::pin(async move {
            let busy =
                |_| Error::unavailable("A place in the tool's concurrency limit", Some(STEP_WAIT));
            let ready = tokio::time::timeout(STEP_WAIT, service.ready())
                .await
                .map_err(busy)?;
            ready?.call(operation).await
        })
    }))
}

const STEP_WAIT: Duration = Duration::from_secs(1);

/// The concurrency limits in which a plan has a place, which its steps then share.
#[derive(Clone, Default)]
struct HeldPlaces(Vec<Arc<()>>);

/// The rest of the way: the inner layers, and then the handler.
#[derive(Debug, Clone)]
pub struct Next(pub(crate) ());

impl Next {
    /// Runs the operation to its end.
    pub async fn run(self, operation: Operation) -> Result<Outcome, Error> {
        operation.advance().await
    }
}

impl Service<Operation> for Next {
    type Response = Outcome;
    type Error = Error;
    type Future = Running;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, operation: Operation) -> Self::Future {
        operation.advance()
    }
}

/// The layers around one handler, and the handler.
pub(crate) struct Chain {
    /// Outermost first.
    layers: Arc<[Layered]>,
    handler: Erased<()>,
    pub(super) is_recheck: bool,
}

impl Chain {
    pub(crate) fn new(layers: Arc<[Layered]>, handler: Erased<()>) -> Arc<Self> {
        Arc::new(Self {
            layers,
            handler,
            is_recheck: false,
        })
    }

    pub(crate) fn has_layers(&self) -> bool {
        !self.layers.is_empty()
    }

    /// The same layers around another handler.
    pub(crate) fn around(&self, handler: Erased<()>) -> Arc<Self> {
        Self::new(self.layers.clone(), handler)
    }

    /// The same layers around a `handler` that gives a stored outcome.
    pub(super) fn around_stored(&self, handler: Erased<()>) -> Arc<Self> {
        Arc::new(Self {
            layers: self.layers.clone(),
            handler,
            is_recheck: true,
        })
    }

    /// The same chain inside one more layer.
    pub(crate) fn inside(&self, outer: Layered) -> Arc<Self> {
        let layers = std::iter::once(outer).chain(self.layers.iter().cloned());
        Self::new(layers.collect(), self.handler.clone())
    }
}

impl Operation {
    pub(crate) fn advance(mut self) -> Running {
        if let Some(layer) = self.chain.layers.get(self.depth).cloned() {
            self.depth += 1;
            return match self.depth {
                1 => asking(self.call.clone(), Box::pin(layer.oneshot(self))),
                _ => Box::pin(layer.oneshot(self)),
            };
        }
        // A later run has none, so a handler that needs them should fail in the first.
        if self.call.task.as_ref().is_some_and(|run| run.job.is_some()) {
            self.parts.headers.clear();
        }
        let task_call = (self.call.task.as_ref())
            .filter(|run| run.job.is_none() && self.chain.has_layers())
            .map(|_| self.call.clone());
        let invocation = Invocation {
            call: self.call,
            parts: self.parts,
            arguments: self.arguments,
        };
        let running = (self.chain.handler)(invocation, &());
        match task_call {
            Some(call) => Box::pin(running.inspect(move |result| {
                if let (Some(run), Ok(outcome)) = (&call.task, result) {
                    run.note_handler_result(outcome);
                }
            })),
            None => running,
        }
    }
}
