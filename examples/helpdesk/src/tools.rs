//! The helpdesk's routes as tools, shaped for a model.

use axum::Json;
use axum::extract::State;
use mcp_axum::route::{App, Caller, Route};
use mcp_axum::{Error, McpRouter, Tool};
use mcp_axum_openapi::Routes;
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

use crate::{READ, WRITE, merge};

pub(crate) fn tools(app: App, document: &OpenApi) -> Result<McpRouter, mcp_axum_openapi::Error> {
    let routes = Routes::new(app.clone(), document)?
        .all()
        .route("list_tickets", |route| {
            route.pick(["id", "title", "status", "author"])
        })
        .describe("after", "The last id of the page before.")
        .each(|route, tool| {
            let is_read = route.method().is_safe();
            tool.scope(if is_read { READ } else { WRITE })
        });
    let about = "Read a ticket with its comments and the names of its attachments.";
    let thread = Tool::new("read_thread", about, thread).read_only();
    let own = McpRouter::new().tool(thread.scope(READ).reply_budget(32_000));
    let merging = McpRouter::new()
        .tool(merge::tool().scope(WRITE))
        .tool(Tool::plan("run_plan").scope(WRITE));
    Ok(routes.build()?.merge(own.with_state(app)).merge(merging))
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Ticket {
    id: i64,
}

/// Three routes in one call, each through the app's middleware.
async fn thread(
    State(app): State<App>,
    caller: Caller,
    Json(id): Json<Ticket>,
) -> Result<Json<Value>, Error> {
    let get = |route| app.call::<Value>(&caller, route, &id);
    Ok(Json(json!({
        "ticket": get(Route::get("/tickets/{id}")).await?,
        "comments": get(Route::get("/tickets/{id}/comments")).await?,
        "attachments": get(Route::get("/tickets/{id}/attachments")).await?,
    })))
}
