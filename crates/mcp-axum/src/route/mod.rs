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
//!
//! # Arguments
//!
//! - A name that model APIs refuse is changed and mapped back: `filter[status]` becomes
//!   `filter_status`. A second parameter of one name ends in `_query` or `_header`.
//! - Bytes are base64. A flat multipart file `photo` has the optional argument `photo_filename`.
//! - A path value is one encoded segment. It cannot be empty, `.` or `..`, nor name another route, as
//!   `export` would beside `/tickets/export`, or `7.pdf` beside `/reports/{id}.pdf`. See [`App::paths`].
//! - A required argument whose schema has a `default` is optional, and the default is sent if the
//!   schema allows it. The body of a `PUT` or `PATCH` gets none, since it would overwrite what is stored.
//! - These are never arguments: a header that `pass_header` names, one named like a credential
//!   (`Authorization`, `Cookie`, `X-Api-Key`), `Host`, the forwarding and framing headers, and the
//!   query parameters `access_token` and `api_key`. [`Parameter::hidden`] adds another. The log names
//!   a required one that nothing sends.
//! - A query or a form cannot hold an empty list, so a tool that writes refuses one there.
//! - The field names of a form, or of one query argument, take at most 1 MiB once written out.
//!
//! A safe method gives the read-only hint. `PUT`, `PATCH` and `DELETE` give the destructive one, and
//! all but `POST` and `PATCH` the idempotent one.
//!
//! # Replies
//!
//! | The route answers | The model gets |
//! |---|---|
//! | JSON | Text on one line, and structured content |
//! | Other text, SVG too | Text |
//! | PNG, JPEG, GIF, WebP or audio | Image or audio content |
//! | Other bytes, other images too | An embedded resource |
//! | Nothing | `Done.`, with any `Location` |
//! | 202 | Any body, and that the work is accepted and not finished, with any `Location` |
//! | Paging headers, such as `Link` and `X-Total-Count` | Their values, in a text after the body |
//! | 303 after a write | A success that names the target |
//! | 302 after a write | A tool error that says the work may be done, or with `redirects_when_done` a success |
//! | A redirect to a login page, or any other | A tool error that names the target. None is followed |
//! | 4xx | Its text as a tool error. A 401 is a challenge only for a caller who has yet to get a token |
//! | 5xx | "internal error", with the text in the log |
//!
//! A login page is one named like `/login`, `/users/sign_in` or `/auth/…`, one whose query has the
//! route's own path, `next`, `error` or the like, or one that [`App::login_page`] names.
//!
//! # Credentials
//!
//! These become `[credential withheld]` in results, errors and a `Location`, before anything is stored:
//!
//! | Withheld | Except |
//! |---|---|
//! | A JWT, also inside text and behind escapes | One that is named as a cursor or a page token |
//! | A key, token or cookie that `pass_header`, `act_as` or `fix` gave the route | Headers named as an id, a user or a tenant. A value under 8 bytes counts only where it is a whole value |
//! | A field that is `writeOnly` or `format: password` in the document, in `.returns::<T>()` or in the output schema | `null` |
//! | Text under the name of such a field of the request | Ids and page tokens |
//! | A field that `.withhold("api_key")` names | `null` |
//!
//! [`Route::reveal`] shows one field, and [`Route::reveal_all`] the whole reply. An output schema is
//! widened to admit the mark. A write whose arguments hold the mark is refused.
//!
//! # Transactions
//!
//! A route that takes `Tx` commits with the tool's idempotency record. It does so at the app's
//! `TxLayer`, its `idempotency_layer` or `from_fn(route::commit)`, and with none of them after all
//! middleware. A replay comes from the record, and does not meet the middleware again.

mod app;
mod argument_edits;
mod arguments;
mod body;
mod caller;
mod commit;
mod content;
mod declaration;
mod defaults;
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
