//! Plain async functions as handlers.

mod rejection;
mod reply;
mod run;

use std::any::type_name;
use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use futures_util::future::BoxFuture;
use http::request::Parts;

use rejection::rejected;
pub(crate) use rejection::{request_extractor, url_extractor, use_a_route};
pub use reply::IntoReply;
pub(crate) use run::run;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::sealed::Invocation;
use self::sealed::{WithArguments, WithoutArguments};
use crate::call::Call;
use crate::error::Error;
use crate::schema;
use crate::wire::Outcome;

/// An async function that can serve a tool, resource, prompt, completion or extension method.
///
/// Its parameters are up to 16 axum extractors (`FromRequestParts<S>`), and then, if it takes
/// arguments, a [`FromArguments`] such as `Json<T>`. It returns an [`IntoReply`].
///
/// The trait is implemented for you, and sealed.
#[diagnostic::on_unimplemented(
    message = "this function is not an MCP handler",
    label = "not a handler",
    note = "a handler is an `async fn` whose future is `Send`",
    note = "every parameter must implement `FromRequestParts<S>` for the router's state, except that the last may be `Json<T>`",
    note = "in `Json<T>`, `T` must derive `serde::Deserialize` and `schemars::JsonSchema`",
    note = "to use an existing axum handler as it is, expose its route with `Tool::route` or `mcp-axum-openapi`"
)]
pub trait Handler<T, S>: Clone + Send + Sync + Sized + 'static {
    /// What the function returns.
    type Output;

    #[doc(hidden)]
    const ARGUMENTS: Option<fn() -> Value>;

    #[doc(hidden)]
    const TRIAL: Option<schema::Trial>;

    #[doc(hidden)]
    const EXTRACTORS: &[fn() -> &'static str];

    #[doc(hidden)]
    fn call(
        self,
        invocation: Invocation,
        state: S,
    ) -> impl Future<Output = Result<Self::Output, Error>> + Send;
}

/// A handler's last parameter, which receives the arguments and gives the input schema.
///
/// `Json<T>` implements it. Implement it for your own JSON extractor to use that in tools too.
pub trait FromArguments: Sized {
    /// The type that the arguments are checked against and read as.
    type Arguments: DeserializeOwned + JsonSchema;

    /// Makes the parameter from arguments that passed the schema.
    fn from_arguments(arguments: Self::Arguments) -> Result<Self, Error>;
}

impl<T: DeserializeOwned + JsonSchema> FromArguments for Json<T> {
    type Arguments = T;

    fn from_arguments(arguments: T) -> Result<Self, Error> {
        Ok(Self(arguments))
    }
}

mod sealed {
    /// What a handler is called with.
    #[derive(Debug)]
    pub struct Invocation {
        pub(crate) call: super::Arc<super::Call>,
        pub(crate) parts: Box<super::Parts>,
        pub(crate) arguments: super::Value,
    }

    #[derive(Debug)]
    pub enum WithArguments {}

    #[derive(Debug)]
    pub enum WithoutArguments {}
}

pub(crate) type Running = BoxFuture<'static, Result<Outcome, Error>>;

/// A handler with its types erased.
pub(crate) type Erased<S> = Arc<dyn Fn(Invocation, &S) -> Running + Send + Sync>;

/// `finish` turns the handler's reply into the result of the call that it is given.
pub(crate) fn erase<H, T, S, R>(
    handler: H,
    finish: fn(&Call, R) -> Result<Outcome, Error>,
) -> Erased<S>
where
    H: Handler<T, S, Output: IntoReply<R>>,
    T: 'static,
    S: Clone + Send + Sync + 'static,
    R: 'static,
{
    Arc::new(move |invocation, state| {
        let (handler, state, call) = (handler.clone(), state.clone(), invocation.call.clone());
        let handling = async move {
            let call = invocation.call.clone();
            finish(&call, handler.call(invocation, state).await?.into_reply()?)
        };
        run(call, Box::pin(handling))
    })
}

pub(crate) fn with_state<S: Send + Sync + 'static, S2>(
    endpoint: Erased<S>,
    state: Arc<S>,
) -> Erased<S2> {
    Arc::new(move |invocation, _| endpoint(invocation, &state))
}

macro_rules! handler {
    ($marker:ty, [$($extractor:ident),*], $schema:expr, $trial:expr $(, $last:ident)?) => {
        #[diagnostic::do_not_recommend]
        #[allow(non_snake_case, unused_mut, unused_variables)]
        impl<F, Fut, S, $($extractor,)* $($last)?> Handler<($marker, $($extractor,)* $($last,)?), S> for F
        where
            F: FnOnce($($extractor,)* $($last)?) -> Fut + Clone + Send + Sync + 'static,
            Fut: Future + Send,
            S: Send + Sync,
            $($extractor: FromRequestParts<S> + Send,)*
            $($last: FromArguments + Send,)?
        {
            type Output = Fut::Output;

            const ARGUMENTS: Option<fn() -> Value> = $schema;
            const TRIAL: Option<schema::Trial> = $trial;
            const EXTRACTORS: &[fn() -> &'static str] = &[$(type_name::<$extractor>),*];

            async fn call(self, invocation: Invocation, state: S) -> Result<Fut::Output, Error> {
                let Invocation { call, mut parts, arguments, .. } = invocation;
                $(let $last = $last::from_arguments(call.reading(call.envelope.effort(), || schema::deserialize(arguments))?)?;)?
                $(let $extractor = $extractor::from_request_parts(&mut parts, &state).await
                    .map_err(|rejection| rejected(Error::from_response(rejection), type_name::<$extractor>(), &call, &parts))?;)*
                // The headers pin the connection's read buffer for as long as they live.
                drop(parts);
                call.enter().await;
                Ok(self($($extractor,)* $($last)?).await)
            }
        }
    };
}

macro_rules! handlers {
    ($($extractor:ident),*) => {
        handler!(WithoutArguments, [$($extractor),*], None, None);
        handler!(WithArguments, [$($extractor),*], Some(schema::derive::<A::Arguments>), Some(schema::trial::<A::Arguments>), A);
        handlers!(@fewer $($extractor),*);
    };
    (@fewer) => {};
    (@fewer $dropped:ident $(, $extractor:ident)*) => {
        handlers!($($extractor),*);
    };
}

handlers!(
    T1, T2, T3, T4, T5, T6, T7, T8, T9, T10, T11, T12, T13, T14, T15, T16
);
