//! The app's own login as a source of principals.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use http::request::Parts;

use super::{Extracting, Principal};
use crate::error::Error;

/// What the function given to [`login`](crate::McpBuilder::login) can return: a [`Principal`], an
/// `Option` of one, or either in a `Result` whose error is `IntoResponse`.
///
/// The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a login cannot return `{Self}`",
    note = "return a `Principal` or an `Option<Principal>`, alone or in a `Result` whose error is `IntoResponse`"
)]
pub trait IntoPrincipal: sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        fn into_principal(self) -> Result<Option<super::Principal>, Box<super::Response>>;
    }
}

use sealed::Sealed;

impl IntoPrincipal for Principal {}

impl Sealed for Principal {
    fn into_principal(self) -> Result<Option<Principal>, Box<Response>> {
        Ok(Some(self))
    }
}

impl IntoPrincipal for Option<Principal> {}

impl Sealed for Option<Principal> {
    fn into_principal(self) -> Result<Option<Principal>, Box<Response>> {
        Ok(self)
    }
}

impl<T: IntoPrincipal, E: IntoResponse> IntoPrincipal for Result<T, E> {}

impl<T: IntoPrincipal, E: IntoResponse> Sealed for Result<T, E> {
    fn into_principal(self) -> Result<Option<Principal>, Box<Response>> {
        self.map_err(|error| Box::new(error.into_response()))?
            .into_principal()
    }
}

pub(crate) type Login = Arc<
    dyn for<'a> Fn(&'a mut Parts) -> BoxFuture<'a, Result<Option<Principal>, Error>> + Send + Sync,
>;

pub(crate) fn login<F, T, S>(state: S, function: F) -> Login
where
    F: Extracting<T, S, Output: IntoPrincipal>,
    T: 'static,
    S: Send + Sync + 'static,
{
    let state = Arc::new(state);
    Arc::new(move |parts| {
        let (function, state) = (function.clone(), state.clone());
        Box::pin(async move {
            let output = function
                .call(parts, &state)
                .await
                .map_err(Error::login_refused)?;
            output
                .into_principal()
                .map_err(|response| Error::login_refused(*response))
        })
    })
}
