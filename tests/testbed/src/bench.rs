//! What the benchmark measures, with `TESTBED_FILLERS` set.

mod features;

use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::layer::{BodyLimitLayer, CancelLayer, OriginLayer, VersionLayer};
use mcp_axum::search;
use mcp_axum::store::MemoryStore;
use mcp_axum::toolset::Resolver;
use mcp_axum::{Limits, Mcp, McpBuilder, McpRouter, Tool};
use mcp_axum_sqlx::{PgStore, SqliteStore};

use crate::catalogue::{Search, fillers};
use crate::ledger::{self, Ledger};
use crate::settings::variable;
use crate::{Failure, floor, timed, tools};

/// `echo`, `echo_later`, `sleep`, and `count` tools that each need the scope `even` or `odd`.
pub(crate) async fn endpoint(builder: McpBuilder, count: usize) -> Result<(Mcp, Router), Failure> {
    let router = tools::later()
        .tool(Tool::new("echo", "Return the text.", tools::echo).read_only())
        .tool(Tool::new("sleep", "Wait in silence.", timed::sleep).read_only());
    let builder = match ledger::connect(variable("STORE").as_deref()).await? {
        // Room for every large write and task of a run.
        Ledger::Memory(_) => builder.store(MemoryStore::with_capacity(4 << 30)),
        Ledger::Sqlite(pool) => builder.store(SqliteStore::new(pool).await?),
        Ledger::Postgres(pool) => builder.store(PgStore::new(pool).await?),
    };
    let (builder, router) = match variable("FEATURES") {
        Some(path) => (
            builder.search(search::Search::new()),
            router.merge(features::router(&path)?),
        ),
        None => (builder, router),
    };
    let builder = match variable("TENANT_FILLERS") {
        Some(count) => builder.toolsets(resolver(count.parse()?)),
        None => builder,
    };
    let builder = match variable("SWITCHES") {
        Some(_) => builder.switches(),
        None => builder,
    };
    let builder = builder.hide_unauthorized();
    let mcp = match variable("ONE_BY_ONE") {
        None => builder.build(filler_tools("", count).fold(router, McpRouter::tool))?,
        Some(_) => {
            let mcp = builder.build(router)?;
            let add = |tool| mcp.catalogue().add(McpRouter::new().tool(tool));
            filler_tools("", count).try_for_each(add)?;
            mcp
        }
    };
    Ok((mcp.clone(), layers(&mcp)))
}

fn filler_tools(prefix: &str, count: usize) -> impl Iterator<Item = Tool> {
    let search = async |Json(search): Json<Search>| format!("{search:?}");
    let scopes = ["even", "odd"].into_iter().cycle();
    fillers(count)
        .zip(scopes)
        .map(move |((name, description), scope)| {
            Tool::new(format!("{prefix}{name}"), description, search).scope(scope)
        })
}

/// Gives every tenant `own_echo`, and `count` more tools.
fn resolver(count: usize) -> Resolver {
    Resolver::new(move |_| async move {
        let echo = Tool::new("own_echo", "Return the text.", tools::echo).read_only();
        Ok(filler_tools("own_", count).fold(McpRouter::new().tool(echo), McpRouter::tool))
    })
}

/// Raised and not lifted, so that every check still runs.
pub(crate) fn limits() -> Limits {
    Limits::default()
        .call_rate(Some(10_000_000))
        .call_burst(10_000_000)
        .calls_per_principal(10_000)
        .stored_tasks(1_000_000)
        .subscriptions_per_principal(50_000)
}

/// The floor behind each layer alone.
fn layers(mcp: &Mcp) -> Router {
    let floor = || post(floor::echo);
    Router::new()
        .route("/layer/none", floor().layer(()))
        .route("/layer/origin", floor().layer(OriginLayer::new()))
        .route(
            "/layer/bearer",
            floor().layer(mcp.bearer_layer().any_signed_in_caller()),
        )
        .route(
            "/layer/body_limit",
            floor().layer(BodyLimitLayer::default()),
        )
        .route(
            "/layer/version",
            floor().layer(VersionLayer::v2026_07_28(&Limits::default())),
        )
        .route("/layer/cancel", floor().layer(CancelLayer::new()))
}
