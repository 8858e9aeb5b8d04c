//! An app's own function over any extractors, such as the one that knows its login.

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use http::request::Parts;

/// An async function whose parameters are up to 16 axum extractors (`FromRequestParts<S>`).
///
/// The trait is implemented for you, and sealed.
#[diagnostic::on_unimplemented(
    message = "this is not an async function over extractors",
    note = "every parameter must implement `FromRequestParts<S>`, and the future must be `Send`",
    note = "if an extractor needs the app's state, use the method whose name ends in `_with_state`"
)]
pub trait Extracting<T, S>: Sealed<T, S> + Clone + Send + Sync + 'static {
    /// What the function returns.
    type Output;

    /// Runs the extractors and then the function, or gives the first rejection.
    #[doc(hidden)]
    fn call(
        self,
        parts: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Self::Output, Response>> + Send;
}

use sealed::Sealed;

mod sealed {
    pub trait Sealed<T, S> {}
}

macro_rules! extracting {
    ($($extractor:ident),*) => {
        impl<F, Fut, S, $($extractor,)*> Sealed<($($extractor,)*), S> for F
        where
            F: FnOnce($($extractor,)*) -> Fut,
        {
        }

        #[diagnostic::do_not_recommend]
        #[allow(non_snake_case, unused_variables)]
        impl<F, Fut, S, $($extractor,)*> Extracting<($($extractor,)*), S> for F
        where
            F: FnOnce($($extractor,)*) -> Fut + Clone + Send + Sync + 'static,
            Fut: Future + Send,
            S: Sync,
            $($extractor: FromRequestParts<S> + Send,)*
        {
            type Output = Fut::Output;

            async fn call(self, parts: &mut Parts, state: &S) -> Result<Fut::Output, Response> {
                $(let $extractor = $extractor::from_request_parts(parts, state).await.map_err(IntoResponse::into_response)?;)*
                Ok(self($($extractor,)*).await)
            }
        }

        extracting!(@fewer $($extractor),*);
    };
    (@fewer) => {};
    (@fewer $dropped:ident $(, $extractor:ident)*) => {
        extracting!($($extractor),*);
    };
}

extracting!(
    T1, T2, T3, T4, T5, T6, T7, T8, T9, T10, T11, T12, T13, T14, T15, T16
);
