//! A production [Model Context Protocol](https://modelcontextprotocol.io) endpoint inside any
//! axum app.
//!
//! A tool is an axum handler. Put tools in an [`McpRouter`], give that to [`Mcp::builder`], and
//! merge [`Mcp::router`] into the app.
//!
//! ```
//! use axum::{Json, Router};
//! use mcp_axum::{Mcp, McpRouter, Tool};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Person {
//!     name: String,
//! }
//!
//! async fn greet(Json(person): Json<Person>) -> String {
//!     format!("Hello, {}!", person.name)
//! }
//!
//! let tools = McpRouter::new().tool(Tool::new("greet", "Greet someone by name.", greet));
//! let mcp = Mcp::builder("hello", "1.0.0").build(tools)?;
//! let app: Router = Router::new().merge(mcp.router());
//! # Ok::<(), mcp_axum::BuildError>(())
//! ```
//!
//! With no settings the endpoint answers loopback hosts only, speaks revision 2026-07-28 only,
//! and has every one of the [`Limits`] on.
//!
//! | For | See |
//! |---|---|
//! | An app's existing routes as tools | [`route`], and the `mcp-axum-openapi` crate |
//! | Who is calling | [`Principal`], [`auth`], and the `mcp-axum-oauth` crate |
//! | Progress, logs and cancellation | [`Progress`], [`Log`], [`Cancellation`] |
//! | Asking the user | [`Input`] |
//! | Retries that write once | [`Tool::idempotent`], and the crate of your database driver, such as `mcp-axum-sqlx` |
//! | State between calls | [`Handles`], [`store`] |
//! | Work that outlives a request | [`task`] |
//! | Telling subscribers | [`Notifier`], [`Catalogue`] |
//! | Views, skills and discovery | [`apps`], the `mcp-axum-skills` crate, [`ServerCard`] |
//! | Events that commit with a write | The `mcp-axum-events` crate |
//! | Tools for each tenant, and large catalogues | [`toolset`], and `search` with the cargo feature of that name |
//! | An activity log, switches and limits for a tenant | [`operations`], and the `mcp-axum-console` crate |
//! | Middleware | [`operation`], [`layer`] |
//! | Clients of older revisions | The `mcp-axum-legacy` crate |
//! | A crate that adds a revision or an extension | [`host`] |
//! | Tests | [`testing`] |
#![warn(missing_docs)]

// `docs/architecture.md` gives the order of these. Each imports only from those before it.
pub mod approval;
pub mod auth;
mod budget;
mod call;
mod config;
mod dispatch;
mod endpoint;
mod error;
mod extract;
mod handler;
pub mod host;
pub mod input;

mod layers;
pub mod operation;
pub mod operations;
#[cfg(feature = "search")]
mod ranking;
pub mod route;
mod routing;
mod runtime;
mod schema;
#[cfg(feature = "search")]
pub mod search;
#[cfg(feature = "serve")]
mod serve;
mod state;
pub mod store;
pub mod task;
mod telemetry;
pub mod testing;
mod util;
mod wire;

pub mod apps {
    //! MCP Apps: an HTML view in which a host shows a tool's results.
    //!
    //! ```
    //! use mcp_axum::{McpRouter, Tool, apps::View};
    //!
    //! let clock = View::new("ui://time/clock.html", "<!doctype html><title>Clock</title>")
    //!     .allow_assets("https://cdn.example.com");
    //! let tool = Tool::new("now", "Tell the time.", async || "Noon").view(clock);
    //! let router: McpRouter = McpRouter::new().tool(tool);
    //! ```
    //!
    //! The view is served as a resource, with its policy in `resources/list` and `resources/read`. `build`
    //! refuses an origin with a path or a space in it, a URI that is not `ui://…`, and two different
    //! views at one URI. Hosts of 2025-11-25 and 2025-06-18 get views too, and earlier ones the text.
    //! A sessionless older client declares nothing, so it is not shown `app_only` tools.
    //!
    //! For HTML that differs by caller, serve a `Resource` of the type `text/html;profile=mcp-app`, and
    //! give the tool `.meta("ui", json!({"resourceUri": …}))`. The resource's own `ui` entry is repeated
    //! in each read. A URI that names no resource is a `build` error.

    pub use crate::config::{Permission, View};
}

pub mod layer {
    //! The HTTP layers. [`Mcp::router`](crate::Mcp::router) stacks them in this order:
    //!
    //! | Layer | Stops |
    //! |---|---|
    //! | [`OriginLayer`] | Other sites' pages, and DNS rebinding |
    //! | [`BearerLayer`] | Callers without a valid token, before their body is read |
    //! | [`BodyLimitLayer`] | Large and slow uploads |
    //! | [`VersionLayer`] | Malformed requests, other revisions, and headers that contradict the body |
    //! | [`CancelLayer`] | Work for a client that has left |
    //!
    //! Each also works alone, in front of a REST route or another MCP service. Put them on a route or
    //! a service. `Router::layer` would wrap the app's fallback too.

    pub use crate::endpoint::{Idempotency, IdempotencyLayer, TxLayer, TxService};
    pub use crate::layers::{
        Bearer, BearerFuture, BearerLayer, BodyLimit, BodyLimitLayer, Cancel, CancelFuture,
        CancelLayer, Cancellation, Origin, OriginLayer, ResponseFuture, Version, VersionLayer,
    };
    pub use crate::wire::ClientAddress;
}

pub mod toolset {
    //! Further tools, resources and prompts for each tenant, such as from the app's database.
    //!
    //! ```
    //! use mcp_axum::toolset::{Owner, Resolver};
    //! use mcp_axum::{Error, Mcp, McpRouter, Tool};
    //!
    //! async fn tools_of(owner: Owner) -> Result<McpRouter, Error> {
    //!     let name = owner.id().to_owned();
    //!     Ok(McpRouter::new().tool(Tool::new("company", "Name the company.", move || async { name })))
    //! }
    //!
    //! let builder = Mcp::builder("app", "1.0.0").toolsets(Resolver::new(tools_of));
    //! ```
    //!
    //! A toolset is compiled once and kept, until [`Toolsets::invalidate`] says that it changed.
    //! The endpoint's own names win over it, and the router's layers wrap it.
    //!
    //! Extensions and `cache_shared` are refused in a toolset, and tasks need [`Resolver::with_tasks`].
    //! After an invalidation, requests wait for one shared load, and calls in flight finish with the
    //! entry that they started with. A gap on the bus invalidates every toolset. The cache's count of
    //! memory covers names, descriptions and schemas, and not what handlers capture.
    //!
    //! | Case | Callers get |
    //! |---|---|
    //! | The resolver fails, panics or passes `resolver_time` | 503 with `Retry-After` for lists, search, and names that the endpoint does not have itself. The cause is logged, and the resolver is asked again after 0.5 s |
    //! | A bad definition was saved without `check` | The rest of the toolset. A call to that name says what is wrong, and a warning is logged |
    //! | The toolset is past `toolset_size` | An error that names the limit, for the same requests as a failure |
    //!
    //! A schema that is given as JSON could keep a shared thread busy, so in a toolset it has these bounds:
    //!
    //! | Part | Bound |
    //! |---|---|
    //! | `$ref` | A pointer into the same schema, and not recursive. No inner `$id`, and no `$dynamicRef` |
    //! | Size, with references followed | 10,000 subschemas, 64 deep |
    //! | `pattern` | No look-around, backreference or flag. 1 KiB, and 512 KiB once compiled |
    //! | A request to it, or a structured result from it | 32 MiB divided by the number of subschemas |

    pub use crate::routing::{Owner, Resolver, Toolsets};
}

pub use auth::Principal;
pub use call::{Handles, Log, Notifier, Preview, Progress};
pub use config::{Limits, ReplyMode, TaskSupport};
pub use dispatch::McpService;
pub use endpoint::{Mcp, McpBuilder, Readiness, ServerCard};
pub use error::{BuildError, Error};
pub use handler::{FromArguments, Handler, IntoReply};
pub use input::Input;
pub use layers::Cancellation;
pub use mcp_axum_protocol::{
    Annotations, Content, Icon, LogLevel, PromptMessage, PromptResult, ResourceContents, Revision,
    Role, ToolResult,
};
pub use routing::{Catalogue, Completing, McpExtension, McpRouter, Prompt, Resource, Tool};
pub use runtime::SealingKey;
#[cfg(feature = "serve")]
pub use serve::{Serve, serve};
pub use state::{Handle, IdempotencyKey};
pub use wire::Envelope;
