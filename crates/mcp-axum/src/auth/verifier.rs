//! The trait that checks a bearer token.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{GrantCheck, Principal, ProtectedResource};
use crate::error::Error;
use crate::util::endpoints::Endpoints;

/// Turns a bearer token into a [`Principal`].
///
/// ```
/// use mcp_axum::auth::{Principal, Verifier, VerifyError};
///
/// struct ApiKeys;
///
/// impl Verifier for ApiKeys {
///     async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
///         let account = find_account(token).await.ok_or_else(|| VerifyError::invalid("unknown key"))?;
///         Ok(Principal::builder("api-keys", account).scopes(["orders:read"]).build())
///     }
/// }
/// # async fn find_account(_: &str) -> Option<String> { None }
/// ```
pub trait Verifier: Send + Sync + 'static {
    /// Checks the token. This runs for every request, before its body is read.
    fn verify(&self, token: &str) -> impl Future<Output = Result<Principal, VerifyError>> + Send;

    /// What [`verify`](Self::verify) would give now, if that is known with no waiting. The
    /// bearer layer asks this first, and on `None` calls `verify`.
    fn cached(&self, _token: &str) -> Option<Principal> {
        None
    }

    /// Checks a token that came with a DPoP proof, which `verify` must refuse if it is bound. The
    /// bearer layer then checks the proof against the principal's claim `cnf.jkt`.
    ///
    /// It is asked only if the [`protected_resource`](Self::protected_resource) has
    /// [`dpop`](ProtectedResource::dpop). A verifier that wraps another passes this on.
    fn verify_bound(
        &self,
        _token: &str,
    ) -> impl Future<Output = Result<Principal, VerifyError>> + Send {
        async {
            Err(VerifyError::invalid(
                "this server takes no bound tokens, since its verifier lacks `verify_bound`",
            ))
        }
    }

    /// The grant of a principal that was read back from the store, as a webhook's is. It has its
    /// claims, but not what [`Principal::with_grant`] gave it.
    fn grant_of(&self, _who: &Principal) -> Option<GrantCheck> {
        None
    }

    /// The issuers of its principals, by which [`Mcp::revoke`](crate::Mcp::revoke) notices a wrong
    /// one. An issuer that is not listed is known once one of its callers has been let in.
    fn issuers(&self) -> Vec<String> {
        Vec::new()
    }

    /// What to publish as RFC 9728 metadata, so that clients can find where to get a token.
    fn protected_resource(&self) -> Option<ProtectedResource> {
        None
    }

    /// Where endpoints note that they take its tokens, for [`Operations::of`](crate::operations::Operations::of).
    fn endpoints(&self) -> Option<&Endpoints> {
        None
    }
}

impl<V: Verifier> Verifier for Arc<V> {
    fn verify(&self, token: &str) -> impl Future<Output = Result<Principal, VerifyError>> + Send {
        V::verify(self, token)
    }

    fn cached(&self, token: &str) -> Option<Principal> {
        V::cached(self, token)
    }

    fn verify_bound(
        &self,
        token: &str,
    ) -> impl Future<Output = Result<Principal, VerifyError>> + Send {
        V::verify_bound(self, token)
    }

    fn grant_of(&self, who: &Principal) -> Option<GrantCheck> {
        V::grant_of(self, who)
    }

    fn issuers(&self) -> Vec<String> {
        V::issuers(self)
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        V::protected_resource(self)
    }

    fn endpoints(&self) -> Option<&Endpoints> {
        V::endpoints(self)
    }
}

/// [`Verifier`], as a trait object.
pub(crate) trait AnyVerifier: Send + Sync {
    fn verify_boxed<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Principal, VerifyError>>;

    fn verify_bound_boxed<'a>(
        &'a self,
        token: &'a str,
    ) -> BoxFuture<'a, Result<Principal, VerifyError>>;

    fn cached(&self, token: &str) -> Option<Principal>;

    fn grant_of(&self, who: &Principal) -> Option<GrantCheck>;

    fn issuers(&self) -> Vec<String>;

    fn endpoints(&self) -> Option<&Endpoints>;
}

impl<V: Verifier> AnyVerifier for V {
    fn verify_boxed<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Principal, VerifyError>> {
        Box::pin(self.verify(token))
    }

    fn verify_bound_boxed<'a>(
        &'a self,
        token: &'a str,
    ) -> BoxFuture<'a, Result<Principal, VerifyError>> {
        Box::pin(self.verify_bound(token))
    }

    fn cached(&self, token: &str) -> Option<Principal> {
        Verifier::cached(self, token)
    }

    fn grant_of(&self, who: &Principal) -> Option<GrantCheck> {
        Verifier::grant_of(self, who)
    }

    fn issuers(&self) -> Vec<String> {
        Verifier::issuers(self)
    }

    fn endpoints(&self) -> Option<&Endpoints> {
        Verifier::endpoints(self)
    }
}

/// Why a token was not accepted. Neither kind of text may quote the token.
#[derive(Debug, Clone)]
pub struct VerifyError {
    text: String,
    unavailable: bool,
}

impl VerifyError {
    /// The token is bad. The client gets a 401 with `cause` as its description.
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self {
            text: cause.into(),
            unavailable: false,
        }
    }

    /// The token is bound to a key, and came with no proof.
    pub fn needs_proof() -> Self {
        Self::invalid("the token is bound to a key (cnf), so it is not a bearer token")
    }

    /// The token could not be checked. The client gets a 503, so that it keeps the token, and
    /// `detail` goes only to the log, unless it is empty.
    pub fn unavailable(detail: impl fmt::Display) -> Self {
        Self {
            text: detail.to_string(),
            unavailable: true,
        }
    }

    /// Whether the token could not be checked, as opposed to being bad.
    pub fn is_unavailable(&self) -> bool {
        self.unavailable
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for VerifyError {}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        if error.unavailable {
            let refusal = Self::not_now("issuer_unavailable", "the token cannot be checked now");
            match error.text.is_empty() {
                true => refusal,
                false => refusal.with_detail(error.text),
            }
        } else {
            Self::invalid_token(&error.text)
        }
    }
}
