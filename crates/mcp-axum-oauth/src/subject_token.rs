use std::fmt;

use axum::extract::FromRequestParts;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::auth::Principal;

/// An extractor for the caller's verified token, which only a
/// [`TokenExchange`](crate::TokenExchange) can read. Without a verified token it answers 401.
#[derive(Clone)]
pub struct SubjectToken {
    pub(crate) principal: Principal,
    authorization: Option<HeaderValue>,
}

impl SubjectToken {
    /// Fails for a principal that some other layer made, without a bearer token.
    pub(crate) fn secret(&self) -> Result<&str, Error> {
        let parts = self
            .authorization
            .as_ref()
            .and_then(|value| value.to_str().ok()?.trim().split_once([' ', '\t']));
        match parts {
            Some((scheme, token))
                if ["bearer", "dpop"]
                    .iter()
                    .any(|known| scheme.eq_ignore_ascii_case(known)) =>
            {
                Ok(token.trim_start())
            }
            _ => Err(Error::internal(
                "token exchange needs the request's bearer token, and there is none",
            )),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for SubjectToken {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let principal = Principal::from_request_parts(parts, state).await?;
        Ok(Self {
            principal,
            authorization: parts.headers.get(AUTHORIZATION).cloned(),
        })
    }
}

impl fmt::Debug for SubjectToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubjectToken")
            .field("principal", &self.principal)
            .finish_non_exhaustive()
    }
}
