//! The app's own routes as tools.
//!
//! A call becomes an HTTP request into the app's service, in the process and through all of its
//! middleware. `mcp-axum-openapi` declares such tools from an OpenAPI document.
//!
//! ```
//! use axum::extract::Path;
//! use axum::{Router, routing::get};
//! use mcp_axum::route::{App, Route};
//! use mcp_axum::{McpRouter, Tool};
//!
//! async fn ticket(Path(id): Path<u32>) -> String {
//!     format!("Ticket {id}")
//! }
//!
//! let api = Router::new().route("/tickets/{id}", get(ticket));
//! let app = App::new(api.clone()).pass_header("x-api-key");
//! let route = Route::get("/tickets/{id}").path::<u32>();
//! let tools: McpRouter = McpRouter::new().tool(Tool::route("get_ticket", "Read a ticket.", &app, route));
//! ```

mod app;
mod argument_edits;
mod arguments;
mod body;
mod caller;
mod commit;
mod content;
mod declaration;
mod empty_lists;
mod field_paths;
mod fixed;
mod multipart;
mod paging;
mod parameter;
mod paths;
mod protected;
mod redirect;
mod reply;
mod reply_shape;
mod request;
mod schema_walk;
mod service;
mod template;
mod tool;
mod uri;
mod values;
mod withhold;

pub use app::App;
pub use body::Body;
pub use caller::Caller;
pub(crate) use commit::EarlyCommit;
pub use commit::commit;
pub use declaration::Route;
pub use parameter::{Parameter, Style};
pub use withhold::SecretFields;
