use std::fmt;
use std::task::{Context, Poll};

use tower::{Layer, Service};

use super::{Next, Operation, Outcome};
use crate::error::Error;

/// Makes an operation layer from `async fn(Operation, Next) -> Result<Outcome, Error>`.
pub fn from_fn<F, Fut>(function: F) -> FromFnLayer<F>
where
    F: Fn(Operation, Next) -> Fut + Clone,
    Fut: Future<Output = Result<Outcome, Error>>,
{
    FromFnLayer(function)
}

/// The layer that [`from_fn`] makes.
#[derive(Clone)]
pub struct FromFnLayer<F>(F);

/// The service of [`FromFnLayer`].
#[derive(Clone)]
pub struct FromFn<F>(F, Next);

impl<F: Clone> Layer<Next> for FromFnLayer<F> {
    type Service = FromFn<F>;

    fn layer(&self, next: Next) -> FromFn<F> {
        FromFn(self.0.clone(), next)
    }
}

impl<F, Fut> Service<Operation> for FromFn<F>
where
    F: Fn(Operation, Next) -> Fut,
    Fut: Future<Output = Result<Outcome, Error>>,
{
    type Response = Outcome;
    type Error = Error;
    type Future = Fut;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, operation: Operation) -> Fut {
        (self.0)(operation, self.1.clone())
    }
}

impl<F> fmt::Debug for FromFnLayer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFnLayer").finish_non_exhaustive()
    }
}

impl<F> fmt::Debug for FromFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFn").finish_non_exhaustive()
    }
}
