//! Makes an [`mcp_axum`] endpoint an OAuth resource server.
//!
//! ```no_run
//! # async fn run() -> Result<(), mcp_axum_oauth::SetupError> {
//! use mcp_axum_oauth::OAuth;
//!
//! let oauth = OAuth::discover("https://auth.example.com", "https://api.example.com/mcp").await?;
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Trust several issuers, advertise scopes, let scopes imply others | [`OAuth::builder`] |
//! | Set an issuer's keys, audiences and claim names | [`Issuer`] |
//! | Accept opaque tokens | [`Introspection`] |
//! | Call another service as the caller | [`TokenExchange`] |
//! | Make tokens for development and tests | [`DevIssuer`] |
//!
//! Requests to an issuer use HTTPS except on loopback, follow no redirect, are limited in time and
//! size, and go only where the settings or the issuer's metadata point.

#![warn(missing_docs)]

mod audience;
mod builder;
mod cache;
mod claims;
mod dev;
mod dpop;
mod error;
mod exchange;
mod introspection;
mod issuer;
mod issuer_http;
mod jwt;
mod keys;
mod oauth;
mod scopes;
mod subject_token;
mod verified;

pub use builder::OAuthBuilder;
pub use dev::{DevIssuer, DevToken};
pub use error::SetupError;
pub use exchange::{DownstreamToken, TokenExchange, TokenExchangeBuilder};
pub use introspection::Introspection;
pub use issuer::Issuer;
pub use issuer_http::ClientCredentials;
pub use keys::Algorithm;
pub use oauth::OAuth;
pub use subject_token::SubjectToken;

pub mod parts {
    //! What this crate is made of, for a crate that talks to issuers or verifies tokens itself, as
    //! `mcp-axum-signin` does. An app needs none of it.

    pub use crate::cache::TokenCache;
    pub use crate::dpop::dpop;
    pub use crate::issuer_http::{IssuerClient, IssuerError, IssuerMetadata, IssuerReply};
}
