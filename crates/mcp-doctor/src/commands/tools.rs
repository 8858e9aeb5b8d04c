//! `list`, `call` and `schemas`.

use std::time::Duration;

use mcp_axum_protocol::{portability, tool_list::ListSize};
use serde_json::{Map, Value, json};

use super::server::{CatalogueSource, Remote, ServerOptions};
use crate::{
    catalogue::Catalogue,
    checks::input_schema,
    observe::End,
    output::{CommandError, Output, pretty},
};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) async fn list(remote: &Remote) -> Result<Output, CommandError> {
    let tools = remote.tools().await?;
    let lines = tools.iter().map(|tool| {
        let summary = text(&tool["description"]).trim().lines().next();
        let summary = summary.map(|line| format!("    {line}\n"));
        format!("{}\n{}", signature(tool), summary.unwrap_or_default())
    });
    Ok(Output::new(
        lines.collect(),
        &json!({"tools": tools}),
        false,
    ))
}

/// Such as `search(query, limit?)`.
fn signature(tool: &Value) -> String {
    let schema = &tool["inputSchema"];
    let required = schema["required"].as_array().into_iter().flatten();
    let mut arguments: Vec<_> = required.map(|name| text(name).to_owned()).collect();
    let all = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys);
    let optional = all.filter(|name| !arguments.contains(name));
    let optional: Vec<_> = optional.map(|name| format!("{name}?")).collect();
    arguments.extend(optional);
    format!("{}({})", text(&tool["name"]), arguments.join(", "))
}

pub(super) async fn call(
    remote: &Remote,
    tool: &str,
    arguments: Map<String, Value>,
    wait: Duration,
) -> Result<Output, CommandError> {
    let connection = remote.connect().await?;
    let (client, session) = (&remote.client, connection.session.as_ref());
    let schema = match session {
        Some(_) => Value::Null,
        None => input_schema(client, tool).await,
    };
    let params = json!({"name": tool, "arguments": arguments});
    let seen = client.call(session, params, &schema, wait).await;
    connection.close().await;

    let unknown = |what| {
        remote.failure(format!(
            "{what}, and the tool may have run: {}",
            seen.describe()
        ))
    };
    let is_refused = matches!(seen.status(), Some(400..500));
    let response = match (&seen.response, seen.no_answer_reason()) {
        (None, _) if seen.end == End::Open => return Err(unknown("no result came within --wait")),
        (None, _) if !is_refused => return Err(unknown("no result came")),
        (_, Some(why)) => return Err(remote.failure(why)),
        (None, None) => return Err(remote.failure(seen.describe())),
        (Some(response), None) => remote.data_redactor.data(response.clone()),
    };
    let Some(result) = response.get("result") else {
        let error = &response["error"];
        let line = format!("error {}: {}\n", error["code"], text(&error["message"]));
        return Ok(Output::new(line, &json!({"error": error}), true));
    };
    match result["resultType"].as_str() {
        None | Some("complete") => Ok(Output::new(
            content(result),
            result,
            result["isError"] == true,
        )),
        Some(other) => Err(remote.failure(format!(
            "the tool needs a client that can go on from `{other}`"
        ))),
    }
}

/// Text as it is, and a line in place of any other block.
fn content(result: &Value) -> String {
    let block = |block: &Value| {
        let inner = block.get("resource").unwrap_or(block);
        let what = inner.get("uri").unwrap_or(&inner["mimeType"]);
        match inner["text"].as_str() {
            Some(words) => format!("{}\n", words.strip_suffix('\n').unwrap_or(words)),
            None => format!("[{} {}]\n", text(&block["type"]), text(what)),
        }
    };
    let blocks = result["content"].as_array().into_iter().flatten();
    match (
        blocks.map(block).collect::<String>(),
        result.get("structuredContent"),
    ) {
        (none, Some(structured)) if none.is_empty() => pretty(structured),
        (blocks, _) => blocks,
    }
}

pub(super) async fn schemas(
    server: &ServerOptions,
    source: &CatalogueSource,
) -> Result<Output, CommandError> {
    let tools = match source {
        CatalogueSource::Url(url) => server.at(url)?.tools().await?,
        CatalogueSource::File(path) => Catalogue::read(path).map_err(CommandError::Usage)?.tools,
    };
    let (mut lines, mut breaches) = (String::new(), Vec::new());
    let mut size = ListSize::default();
    for tool in &tools {
        size.add(tool);
        let name = text(&tool["name"]);
        for breach in portability::check(tool) {
            lines += &format!("tool `{name}`: {breach}\n");
            breaches.push(json!({
                "tool": name,
                "place": breach.place,
                "fault": breach.rule.fault,
                "refused_by": breach.rule.refused_by,
                "fix": breach.rule.fix,
            }));
        }
    }
    for limit in &size.passed_limits {
        lines += &format!("{limit}\n");
    }
    lines += &format!("The list takes {size}\n");
    lines += &format!("Tools: {}. Faults: {}.\n", tools.len(), breaches.len());
    let json = json!({"tools": tools.len(), "breaches": breaches, "size": size});
    Ok(Output::new(lines, &json, !breaches.is_empty()))
}
