//! The operations of an OpenAPI 3.0, 3.1 or 3.2 document as tools of an `mcp-axum` endpoint.
//!
//! A call becomes a request into the app's own router, in the process and through all of its
//! middleware. The document can come from utoipa, aide or a file.
//!
//! ```
//! use axum::{Router, extract::Path, routing::get};
//! use mcp_axum::{Mcp, testing::TestClient};
//! use mcp_axum_openapi::Routes;
//!
//! let document = "
//! openapi: 3.1.0
//! paths:
//!   /tickets/{id}:
//!     get:
//!       operationId: get_ticket
//!       tags: [tickets]
//!       parameters: [{name: id, in: path, schema: {type: integer}}]
//! ";
//! let get_ticket = async |Path(id): Path<u32>| format!("Ticket {id}");
//! let api = Router::new().route("/tickets/{id}", get(get_ticket));
//!
//! let tools = Routes::new(api.clone(), document)?.tag("tickets").build()?;
//! let mcp = Mcp::builder("helpdesk", "1.0.0").build(tools)?;
//! let app: Router = api.merge(mcp.router());
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! # let reply = TestClient::new(&mcp).call("get_ticket", serde_json::json!({"id": 7})).await;
//! # assert_eq!(reply.text(), "Ticket 7");
//! # });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`mcp_axum::route`] says how arguments become a request, and a response a result.
#![warn(missing_docs)]

mod assemble;
mod body;
mod choice;
mod error;
mod examples;
mod media;
mod multipart;
mod name;
mod node;
mod operation;
mod output;
mod parameters;
mod plan;
mod read;
mod routes;
mod schema;
mod security;
mod server;
mod shaping;
mod syntax_error;
mod yaml;

pub use error::{Error, Skipped};
pub use operation::Operation;
pub use routes::Routes;
