//! Pages on which an operator sees what agents did, and stops them. They use only
//! [`mcp_axum::operations`], need no script, and load nothing from another site.
//!
//! ```
//! use axum::{Extension, Router, http::StatusCode};
//! use mcp_axum::Mcp;
//! use mcp_axum_console::{Console, Operator};
//!
//! # #[derive(Clone)]
//! # struct User { name: String, company: String, is_staff: bool, is_admin: bool }
//! async fn operator(user: Option<Extension<User>>) -> Result<Option<Operator>, StatusCode> {
//!     let Extension(user) = user.ok_or(StatusCode::UNAUTHORIZED)?;
//!     let operator = Operator::new(user.name);
//!     Ok(match user.is_staff {
//!         true => Some(operator),
//!         false => user.is_admin.then(|| operator.for_tenant(user.company)),
//!     })
//! }
//!
//! fn with_console(app: Router, mcp: &Mcp) -> Router {
//!     app.nest("/console", Console::new(mcp).login_page("/login").router(operator))
//! }
//! ```
//!
//! Only [`Console::router`] gives routes, so there is no console without a check:
//!
//! ```compile_fail,E0061
//! # fn routes(mcp: &mcp_axum::Mcp) -> axum::Router {
//! mcp_axum_console::Console::new(mcp).router()
//! # }
//! ```
#![warn(missing_docs)]

mod chart;
mod console;
mod csv;
mod operator;
mod pages;
mod params;
mod show;
mod turns;
mod visit;

pub use console::Console;
pub use mcp_axum_pages::Layout;
pub use operator::{IntoOperator, Operator};
