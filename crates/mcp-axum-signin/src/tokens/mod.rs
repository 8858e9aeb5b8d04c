//! Access tokens: JWTs (RFC 9068) that name their grant.

mod cache;
mod grant_check;
mod keys;
mod verifier;

pub(crate) use grant_check::GrantChecker;
pub(crate) use keys::{SigningKey, SigningKeys};
pub use verifier::SignInVerifier;
