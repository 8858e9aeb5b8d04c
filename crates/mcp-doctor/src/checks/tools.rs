//! Will model APIs and clients take the server's tools, and what do these cost?

use mcp_axum_protocol::portability::{self, Breach};
use mcp_axum_protocol::tool_list::ListSize;
use serde_json::{Value, json};

use super::probe::Probe;
use crate::{
    client::{Client, Session},
    report::{Finding, Report},
};

pub(super) async fn check(client: &Client, probe: &Probe<'_>, report: &mut Report) {
    // For each rule that is broken: the first breach, its tool, and how many tools break it.
    let mut broken = Vec::<(Breach, String, usize)>::new();
    let mut size = ListSize::default();
    let inspect = |tool: &Value| {
        size.add(tool);
        for breach in portability::check(tool) {
            let name = tool["name"].as_str().unwrap_or_default();
            match broken.iter_mut().find(|(it, ..)| it.rule == breach.rule) {
                Some((.., tools)) => *tools += 1,
                None => broken.push((breach, name.to_owned(), 1)),
            }
        }
    };
    if probe.has_sessions() {
        list_in_session(client, &probe.revision, inspect).await;
    } else if !probe.two_endpoints {
        list(client, None, inspect).await;
    }
    let count = size.tools;
    if count > 0 && broken.is_empty() {
        let summary = format!("{count} listed, with nothing that model APIs are known to refuse");
        report.add("tools", Finding::ok(summary));
    }
    for (breach, name, tools) in broken {
        let summary = format!("{tools} of {count}, such as `{name}`: {breach}");
        report.add("tools", Finding::warning(summary, &[]));
    }
    if count > 0 {
        report.add("list-size", Finding::ok(size.to_string()));
    }
    for limit in &size.passed_limits {
        report.add("list-size", Finding::warning(limit.to_string(), &[]));
    }
}

/// Null if the tool is not listed. The server's answer to the call then says what is wrong.
pub(crate) async fn input_schema(client: &Client, name: &str) -> Value {
    let mut schema = Value::Null;
    let find = |tool: &Value| {
        if tool["name"] == name {
            schema = tool["inputSchema"].clone();
        }
    };
    list(client, None, find).await;
    schema
}

async fn list_in_session(client: &Client, revision: &str, each: impl FnMut(&Value)) {
    let (handshake, Some(session)) = client.initialize(revision).await else {
        return;
    };
    if (handshake.result()).is_some_and(|result| result["capabilities"]["tools"].is_object()) {
        client
            .notify(&session, "notifications/initialized", json!({}))
            .await;
        list(client, Some(&session), each).await;
    }
    client.end(session).await;
}

/// A list that breaks off is checked as far as it came.
async fn list(client: &Client, session: Option<&Session>, each: impl FnMut(&Value)) {
    _ = client.list(session, "tools/list", "tools", each).await;
}
