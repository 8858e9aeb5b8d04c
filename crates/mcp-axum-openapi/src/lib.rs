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
//!
//! # Names
//!
//! An `operationId` of at most 64 characters from `A-Za-z0-9_-` is the tool's name. Any other name
//! ends in a hash, so that an operation added later can never take it over. A short `summary` is
//! also the title.
//!
//! | Operation | Name |
//! |---|---|
//! | `getPet` | `getPet` |
//! | `pets.list` | `pets_list_1e5543` |
//! | No id, at `GET /pets/{id}` | `get_pets_id_895c8d` |
//! | An id that is too long | Its first 51 characters, and a longer hash |
//! | An id that two operations share, which OpenAPI forbids | For each, the id and a hash of its method and path. A `HEAD` with the id of its `GET` counts as having none |
//!
//! # How a document is read
//!
//! | In the document | In the tool |
//! |---|---|
//! | An API key of `securitySchemes`; any cookie; the headers that no route offers | Never an argument |
//! | A variable of the path that is not declared | A text argument |
//! | A path parameter that is not in the path | Left out, with a warning. utoipa writes these for a query's `IntoParams`, unless it has `parameter_in = Query` or the feature `axum_extras` |
//! | A parameter's `example` or `examples` | `examples`, in the argument's own type |
//! | `query`, `additionalOperations` | Tools. `QUERY` is read-only |
//! | `in: querystring` | A form's fields are arguments. JSON or text is one argument |
//! | Several media types for a body | The first of JSON, a form, multipart, text and bytes |
//! | A range such as `image/*` | Sent as `application/octet-stream`, `text/plain` or `application/json` |
//! | An XML body | Text, which the caller writes |
//! | A part with `format: binary`, a binary `contentMediaType`, or no type | A file, given as base64 |
//! | A choice among multipart bodies | The fields of all of them, side by side |
//! | `$ref` and `allOf` at the root of a body | One object |
//! | Any other `$ref`, also in place of `properties`, a list or a text | Followed. It is written in place, or once in `$defs` if that is shorter |
//! | A parent with a `discriminator` | A choice among the schemas that extend it, each with its tag. At the root of a body their fields are flat arguments, which say with which tag they go, and the route checks that |
//! | `nullable`, a boolean `exclusiveMinimum`, a text `example` | Their forms in JSON Schema 2020-12 |
//! | `readOnly` | Not an input, at any depth |
//! | `oneOf` | `anyOf`, since real branches overlap and the route tells them apart |
//! | A `pattern` that does not compile; a bound that is no number | Told in the description, and left for the route to check |
//! | `xml`, `x-` extensions; a keyword whose value is of the wrong kind | Left out |
//! | `writeOnly`, `format: password` | Withheld from replies |
//! | The OAuth and OpenID scopes of `security`, the operation's or else the root's | The tool's scopes, where the endpoint has `auth`. Any one alternative will do, and an empty one frees only a read. `tool.scope(…)` replaces them |
//! | `callbacks`, `webhooks` | Not read |
//!
//! A mistake with one meaning is read as it was meant:
//!
//! | Written | Read as |
//! |---|---|
//! | `maximum: "10"`; `type: string` with `enum: [1, 2]` | `10`; `["1", "2"]` |
//! | An `enum` of single values on a list | The `enum` of its items |
//! | `additionalProperties: false` in one part of an `allOf` | The fields of all parts are allowed |
//! | A field that a later part declares again, with another type or other choices | The later one |
//! | `type: object` beside a reference to a string | The string |
//! | `pattern: /^a+$/` | `^a+$` |
//!
//! Any other schema that no value fits gets a warning. As an optional field inside an argument, or as
//! one variant of several, it cannot be given. In a reply it is not checked. An operation with an
//! argument that no value fits cannot be a tool.
//!
//! # Limits
//!
//! | What | Limit | Past it |
//! |---|---|---|
//! | The schemas of all chosen tools, written out | 16 MiB, and 64 KiB more for each operation | An error |
//! | The schemas that apply to one value, through `$ref`, `allOf` and `anyOf` | 10,000, in chains of at most 64 | An error |
//! | The nesting of a schema, or of YAML | 64 | An error |
//! | What YAML aliases add | 250,000 nodes, and 32 MiB of text | An error |
//! | The definitions that one tool uses | 1,000 | It cannot be a tool |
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
