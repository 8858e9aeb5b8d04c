//! A task that is handed off to a Temporal workflow. See README.md.

use std::env;

use axum::extract::{Path, State};
use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::task::{HandedOff, Task, Tasks};
use mcp_axum::{Error, Mcp, McpRouter, TaskSupport, Tool};
use mcp_axum_sqlx::SqliteStore;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sqlx::SqlitePool;
use tokio::net::TcpListener;

#[derive(Clone)]
struct Temporal {
    http: reqwest::Client,
    url: String,
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    /// How many chapters to write.
    chapters: u8,
}

/// The client hears of its task only after this returns, so its workflow exists by then.
async fn start_report(
    State(temporal): State<Temporal>,
    task: Task,
    Json(report): Json<Report>,
) -> Result<HandedOff, Error> {
    let id = task.id().ok_or_else(|| Error::internal("not a task"))?;
    let url = format!("{}/api/v1/namespaces/default/workflows/{id}", temporal.url);
    let start = json!({
        "workflowType": {"name": "Report"},
        "taskQueue": {"name": "reports"},
        "input": [report.chapters],
    });
    let reply = temporal.http.post(url).json(&start).send().await;
    reply
        .and_then(reqwest::Response::error_for_status)
        .map_err(Error::internal)?;
    Ok(task.hand_off())
}

/// `false` tells the workflow that its task was cancelled or has expired.
async fn report(
    State(tasks): State<Tasks>,
    Path(id): Path<String>,
    message: String,
) -> Result<Json<bool>, Error> {
    tasks.report(&id, &message).await.map(Json)
}

async fn finish(
    State(tasks): State<Tasks>,
    Path(id): Path<String>,
    text: String,
) -> Result<Json<bool>, Error> {
    tasks.finish(&id, text).await.map(Json)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.to_owned());
    let temporal = Temporal {
        http: reqwest::Client::new(),
        url: setting("TEMPORAL_HTTP", "http://127.0.0.1:7243"),
    };
    let db = SqlitePool::connect(&setting("DATABASE_URL", "sqlite://reports.db?mode=rwc")).await?;

    let tool = Tool::new("write_report", "Write a long report.", start_report);
    let tools = McpRouter::new().tool(tool.task(TaskSupport::WithFallback).idempotent());
    let mcp = Mcp::builder("reports", "1.0.0")
        .store(SqliteStore::new(db).await?)
        .build(tools.with_state(temporal))?;

    // These can end anyone's task, so they have a port that only workers should reach.
    let callbacks = Router::new()
        .route("/tasks/{id}/report", post(report))
        .route("/tasks/{id}/finish", post(finish))
        .with_state(mcp.tasks());
    let private = TcpListener::bind(setting("CALLBACK_ADDR", "127.0.0.1:3001")).await?;
    tokio::spawn(axum::serve(private, callbacks).into_future());

    let public = TcpListener::bind(setting("ADDR", "127.0.0.1:3000")).await?;
    Ok(mcp_axum::serve(public, mcp.router(), &mcp).await?)
}
