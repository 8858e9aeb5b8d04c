//! An OAuth 2.1 authorization server for one [`mcp_axum`] endpoint, so that people connect an MCP
//! client by signing in to the app. It holds no passwords and no user table.
//!
//! ```
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! use axum::{Extension, Router};
//! use mcp_axum::{Mcp, McpRouter, store::MemoryStore};
//! use mcp_axum_signin::SignIn;
//! # #[derive(Clone)] struct Session { user_id: Option<String> }
//! # async fn is_active(_: &str) -> bool { true }
//!
//! let sign_in = SignIn::builder("https://help.example.com")
//!     .user(async |Extension(session): Extension<Session>| session.user_id)
//!     .login_page("/login")
//!     .on_refresh(async |user| is_active(user.subject()).await.then_some(user))
//!     .scope("tickets:read", "Read your tickets")
//!     .store(MemoryStore::new())
//!     .build()
//!     .await?;
//! let mcp = Mcp::builder("helpdesk", "1.0.0").auth(sign_in.verifier()).build(McpRouter::new())?;
//! let app: Router = sign_in.router().merge(mcp.router());
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Serve an app that uses axum-login | The module `axum_login`, with the feature `axum-login` |
//! | Give a tenant or a name, or limit a user's scopes | [`User`] |
//! | Sign in at Entra, Google or GitHub | [`Upstream`] |
//! | List and revoke what a user has connected | [`SignIn::connected_apps`] |
//! | Let in a program that acts for no person | [`Machine`] |
//! | Let a customer's own provider say who its people are | [`Company`] |
//! | Fix a client in code | [`Client`] |
//! | Replace a page | [`Consent`], [`ConnectedApps`] |
//! | Serve an app that has no cookie | [`SignInBuilder::single_page_app`] |
//! | Put the console, or another page, behind the same login | [`SignIn::require_login`] |
//! | Get a token for `curl` or a test | [`SignIn::mint_token`] |
//!
//! # Clients
//!
//! - Every client needs PKCE with `S256`, and gets a refresh token. A secret can come as Basic or in
//!   the body. A client can revoke its own grant with either token.
//! - A redirect URI uses HTTPS, HTTP on loopback, or an app's own scheme. It must match exactly, except
//!   for the port on loopback. Its query cannot have `code`, `state`, `iss` or `error`. Schemes that
//!   are known to open a site are refused, but no list of them is whole.
//! - A registration that asks for `private_key_jwt` is told `none`. A metadata document with keys must
//!   sign, unless it also lists `none`. Clients that registered with one name and one destination are
//!   one connected app.
//! - A document is fetched only from a public address, checked at each connection, with no redirect
//!   and no proxy. It is kept for its `max-age`: 5 minutes by default, and an hour at most.
//! - While a document's host is down its client still refreshes, and signs with the keys that it last
//!   used. A 404, a 410 or a permanent redirect refuses the client.
//! - A `resource` with a query is the same resource. Scopes that the app did not declare, such as
//!   `offline_access`, are passed over. A step-up keeps what the user allowed before.
//! - With DPoP the refresh token is bound to the same key, and `dpop_jkt` is heeded.
//!
//! # Tokens
//!
//! Access tokens are ES256 JWTs (RFC 9068). A read-only grant's have the claim `read_only`. A grant is
//! read every few seconds while it is in use. Another service that checks tokens with `/oauth/jwks`
//! sees no revocation.
//!
//! # Fixed limits
//!
//! | What | Limit |
//! |---|---|
//! | A consent page; a code | 15 min; 2 min |
//! | A user's open pages and codes | 256. An old one is dropped |
//! | A user's grants | 100. The client with the most loses its least used |
//! | A request's query; its body; a registered id | 8 KiB; 32 KiB in 10 s; 2 KiB |
//! | A client's document or key set | 32 KiB in 5 s. At once, 64 for all strangers and 4 for a user |

#![warn(missing_docs)]

mod audit;
#[cfg(any(feature = "axum-login", feature = "axum-login-0-18"))]
pub mod axum_login;
mod binding;
mod builder;
mod clients;
mod clock;
mod connected;
mod cookie;
mod error;
mod lifecycle;
mod mint;
mod oauth_error;
mod pages;
mod params;
mod rate_limit;
mod recent_calls;
mod routes;
mod scopes;
mod secret;
mod server;
mod sign_in;
mod site;
mod state;
mod tokens;
mod upstream;
mod user;

pub use builder::SignInBuilder;
pub use clients::{Client, Machine};
pub use connected::ConnectedApp;
pub use error::{SetupError, Unavailable};
pub use mcp_axum_pages::ApprovalPage;
pub use pages::{ConnectedApps, Consent, ListedApp};
pub use scopes::Scope;
pub use sign_in::SignIn;
pub use tokens::SignInVerifier;
pub use upstream::{Account, Company, CompanyQuery, Upstream};
pub use user::{IntoUser, User};
