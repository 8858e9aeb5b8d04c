//! Who is calling: the [`Verifier`] that checks a token, and the [`Principal`] that it yields.
//!
//! `mcp-axum-oauth` has the verifier for OAuth. Implement the trait for any other kind of token.

mod access;
mod credential;
mod dpop;
mod extracting;
mod grant;
mod login;
mod metadata;
pub(crate) mod principal;
mod scopes;
pub(crate) mod secret_names;
mod stored;
mod verifier;

pub use access::WRITE_SCOPE;
pub(crate) use access::{Access, Policy, read_only_refusal};
pub(crate) use credential::refuse_credentials;
pub use dpop::{Dpop, Proof};
pub use extracting::Extracting;
pub use grant::GrantCheck;
pub use login::IntoPrincipal;
pub(crate) use login::{Login, login};
pub use metadata::ProtectedResource;
pub use principal::{Owned, Principal, PrincipalBuilder};
pub(crate) use principal::{owner_of, require_all, required_scopes};
pub(crate) use scopes::{NEEDS_A_SCOPE, TokenScopes};
pub(crate) use stored::StoredPrincipal;
pub(crate) use verifier::AnyVerifier;
pub use verifier::{Verifier, VerifyError};
