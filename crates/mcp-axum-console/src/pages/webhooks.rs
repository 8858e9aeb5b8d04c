//! The webhook subscriptions whose receivers fail.

use askama::Template;
use mcp_axum::Error;
use mcp_axum::operations::FailingWebhook;

use super::html;
use crate::params::page;
use crate::show;
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "webhooks.html")]
struct Webhooks<'a> {
    visit: &'a Visit,
    failing: Vec<FailingWebhook>,
}

pub(super) async fn show(visit: &Visit) -> Result<String, Error> {
    let failing = visit.in_turn(visit.operations.failing_webhooks()).await?;
    html(Webhooks { visit, failing })
}

fn failure(webhook: &FailingWebhook) -> String {
    match webhook.failure.as_str() {
        "connection_refused" => "No connection".to_owned(),
        "tls_error" => "TLS error".to_owned(),
        "http_4xx" => "HTTP 4xx".to_owned(),
        "http_5xx" => "HTTP 5xx".to_owned(),
        other => show::words(other),
    }
}
