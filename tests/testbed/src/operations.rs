//! The activity log, switches and tenant limits, and the routes that reach them.

use std::time::{Duration, UNIX_EPOCH};

use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use mcp_axum::operations::{ActivityLog, LogFilter, Operations, Span, Switch, TenantLimits};
use mcp_axum::{Error, Mcp, McpBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Failure;
use crate::quotas::rate;
use crate::settings::variable;

pub(crate) fn configure(mut builder: McpBuilder) -> Result<McpBuilder, Failure> {
    if variable("ACTIVITY").is_some_and(|on| on != "0") {
        let share = variable("ACTIVITY_SHARE")
            .map(|calls| calls.parse())
            .transpose()?;
        builder = builder.activity(
            share
                .into_iter()
                .fold(ActivityLog::default(), ActivityLog::calls_per_hour),
        );
    }
    let mut limits = TenantLimits::default();
    if let Some((per_second, burst)) = rate("TENANT_RATE")? {
        limits = limits.call_rate(per_second, burst);
    }
    if let Some(calls) = variable("TENANT_CALLS") {
        limits = limits.calls(calls.parse()?);
    }
    Ok(match limits == TenantLimits::default() {
        true => builder,
        false => builder.tenant_limits(limits),
    })
}

pub(crate) fn routes(mcp: &Mcp) -> Router {
    Router::new()
        .route("/admin/activity", get(activity))
        .route("/admin/summary", get(summary))
        .route("/admin/{kind}/{name}/{state}", post(switch))
        .with_state(mcp.operations().by("testbed"))
}

#[derive(Deserialize)]
struct Wanted {
    subject: Option<String>,
    tenant: Option<String>,
    client: Option<String>,
    tool: Option<String>,
    outcome: Option<String>,
    until_ms: Option<u64>,
    after: Option<String>,
    limit: Option<usize>,
    reason: Option<String>,
}

fn given(text: Option<String>) -> impl Iterator<Item = String> {
    text.into_iter().filter(|text| !text.is_empty())
}

async fn activity(
    State(operations): State<Operations>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Value>, Error> {
    if !operations.has_activity() {
        return Err(Error::not_found("activity log"));
    }
    let filter = wanted
        .limit
        .into_iter()
        .fold(LogFilter::default(), LogFilter::limit);
    let filter = given(wanted.subject).fold(filter, LogFilter::subject);
    let filter = given(wanted.tenant).fold(filter, LogFilter::tenant);
    let filter = given(wanted.client).fold(filter, LogFilter::client);
    let filter = given(wanted.tool).fold(filter, LogFilter::tool);
    let filter = given(wanted.after).fold(filter, LogFilter::after);
    let filter = given(wanted.outcome).try_fold(filter, |filter, text| {
        text.parse().map(|it| filter.outcome(it))
    })?;
    let until = wanted
        .until_ms
        .map(|ms| UNIX_EPOCH + Duration::from_millis(ms));
    let filter = until.into_iter().fold(filter, LogFilter::until);
    let mut page = operations.activity(&filter).await?;
    while let Some(cursor) = page.next_cursor.take_if(|_| page.entries.is_empty()) {
        page = operations.activity(&filter.clone().after(cursor)).await?;
    }
    Ok(Json(
        json!({"calls": page.entries, "nextCursor": page.next_cursor}),
    ))
}

async fn summary(State(operations): State<Operations>) -> Result<Json<Value>, Error> {
    Ok(Json(json!(operations.summary(Span::Hour).await?.total)))
}

async fn switch(
    State(operations): State<Operations>,
    Path((kind, name, state)): Path<(String, String, String)>,
    Query(wanted): Query<Wanted>,
) -> Result<(), Error> {
    let switch = match (&*kind, &*name) {
        ("tools", _) => Switch::tool(name),
        ("clients", _) => Switch::client(name),
        ("tenants", _) => Switch::tenant(name),
        ("writes", "all") => Switch::writes(),
        _ => return Err(Error::not_found("switch")),
    };
    let switch = given(wanted.tenant).fold(switch, Switch::for_tenant);
    let reason = wanted
        .reason
        .as_deref()
        .unwrap_or("The operator has turned it off.");
    match &*state {
        "off" => operations.turn_off(switch, reason).await,
        "on" => operations.turn_on(switch).await.map(drop),
        _ => Err(Error::not_found("switch")),
    }
}
