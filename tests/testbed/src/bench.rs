//! What the benchmark measures, with `TESTBED_FILLERS` set.

use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::layer::{BodyLimitLayer, CancelLayer, OriginLayer, VersionLayer};
use mcp_axum::{Limits, Mcp, McpBuilder, Tool};

use crate::catalogue::{Search, fillers};
use crate::{Failure, floor, timed, tools};

/// `echo`, `echo_later`, `sleep`, and `count` tools that each need the scope `even` or `odd`.
pub(crate) fn endpoint(builder: McpBuilder, count: usize) -> Result<(Mcp, Router), Failure> {
    let router = tools::later()
        .tool(Tool::new("echo", "Return the text.", tools::echo))
        .tool(Tool::new("sleep", "Wait in silence.", timed::sleep));
    let router = fillers(count)
        .zip(["even", "odd"].into_iter().cycle())
        .fold(router, |router, ((name, description), scope)| {
            router.tool(
                Tool::new(name, description, async |Json(search): Json<Search>| {
                    format!("{search:?}")
                })
                .scope(scope),
            )
        });
    let mcp = builder.hide_unauthorized().limits(limits()).build(router)?;
    Ok((mcp.clone(), layers(&mcp)))
}

/// Raised and not lifted, so that every check still runs.
pub(crate) fn limits() -> Limits {
    Limits::default()
        .call_rate(Some(10_000_000))
        .call_burst(10_000_000)
        .calls_per_principal(10_000)
        .subscriptions_per_principal(50_000)
}

/// The floor behind each layer alone.
fn layers(mcp: &Mcp) -> Router {
    let floor = || post(floor::echo);
    Router::new()
        .route("/layer/none", floor().layer(()))
        .route("/layer/origin", floor().layer(OriginLayer::new()))
        .route("/layer/bearer", floor().layer(mcp.bearer_layer()))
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
