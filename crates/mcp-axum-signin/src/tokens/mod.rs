//! Access tokens: JWTs (RFC 9068) that name their grant.

mod cache;
mod keys;
mod verifier;

pub(crate) use keys::{Keys, Signer};
pub use verifier::SignInVerifier;
