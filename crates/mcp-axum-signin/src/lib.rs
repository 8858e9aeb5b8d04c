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
//! | Give a tenant or a name, or limit a user's scopes | [`User`] |
//! | Sign in at Entra, Google or GitHub | [`Upstream`] |
//! | List and revoke what a user has connected | [`SignIn::connected_apps`] |
//! | Let in a program that acts for no person | [`Machine`] |
//! | Let a customer's own provider say who its people are | [`Company`] |
//! | Fix a client in code | [`Client`] |
//! | Replace a page | [`Consent`], [`ConnectedApps`] |
//! | Serve an app that has no cookie | [`SignInBuilder::single_page_app`] |
//! | Get a token for `curl` or a test | [`SignIn::mint_token`] |

#![warn(missing_docs)]

mod audit;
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
