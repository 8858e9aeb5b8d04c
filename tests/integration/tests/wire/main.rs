//! What goes over the wire: HTTP, JSON-RPC, schemas, routing and the layers.

mod aliases;
mod alone;
mod build_errors;
mod cancellation;
mod forms;
mod framing;
mod handlers;
mod headers;
mod http_rules;
mod long_results;
mod operations;
mod origins;
mod portability;
mod prompts;
mod properties;
mod repair;
mod resources;
mod rmcp_client;
mod rmcp_server;
mod routers;
mod schemas;
mod support;
mod transport;
mod types;
mod unknown_arguments;
