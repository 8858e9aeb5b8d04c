//! Who is calling: the [`Verifier`] that checks a token, and the [`Principal`] that it yields.
//!
//! `mcp-axum-oauth` has the verifier for OAuth. Implement the trait for any other kind of token.

mod challenge;
mod extracting;
mod metadata;
mod principal;
mod verifier;

pub(crate) use challenge::Challenge;
pub use extracting::Extracting;
pub use metadata::ProtectedResource;
pub(crate) use principal::owner_of;
pub use principal::{Owned, Principal, PrincipalBuilder};
pub(crate) use verifier::AnyVerifier;
pub use verifier::{Verifier, VerifyError};
