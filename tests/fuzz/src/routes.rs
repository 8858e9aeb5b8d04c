//! Targets whose input is what a route answers, or what a model sends to it.

use axum::response::Response;
use axum::{Json, Router};
use mcp_axum::route::{App, Route};
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{McpRouter, Principal, Tool};
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::checks::json::{escaped, respelled};
use crate::support::{builder, client};
use crate::{SECRET, assert_no_fault, block_on, lines, object};

/// Gives `None` if the route does not build, or the reply is not HTTP.
fn call(route: Route, reply: http::response::Builder, body: String) -> Option<TestReply> {
    let reply = reply.body(body).ok()?;
    let app = Router::new().fallback(async move || reply);
    let app = App::new(app).pass_header("x-api-key");
    let tool = Tool::route("route", "A route.", &app, route).without_reply_budget();
    let mcp = builder().build(McpRouter::new().tool(tool.public())).ok()?;
    let client = TestClient::new(&mcp).header("x-api-key", SECRET);
    Some(block_on(client.call("route", json!({}))))
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(char::is_alphanumeric)
}

/// What the manual says is kept. It gives `None` at a name that a path could spell in two ways.
fn kept(value: &Value, picked: Option<&[&[&str]]>, omitted: &[&[&str]]) -> Option<Value> {
    fn inside<'a>(paths: &[&'a [&'a str]], name: &str) -> Vec<&'a [&'a str]> {
        let through = paths.iter().filter(|path| [name, "*"].contains(&path[0]));
        through.map(|path| &path[1..]).collect()
    }
    let ends = |paths: &[&[&str]]| paths.iter().any(|path| path.is_empty());
    match value {
        Value::Array(items) => items.iter().map(|it| kept(it, picked, omitted)).collect(),
        Value::Object(members) => {
            let mut left = json!({});
            for (name, member) in members {
                is_plain(name).then_some(())?;
                let picked = picked.map(|paths| inside(paths, name));
                let (picked, omitted) = (picked.filter(|it| !ends(it)), inside(omitted, name));
                if !ends(&omitted) && picked.as_ref().is_none_or(|paths| !paths.is_empty()) {
                    left[name] = kept(member, picked.as_deref(), &omitted)?;
                }
            }
            Some(left)
        }
        other => Some(other.clone()),
    }
}

/// The paths to pick and those to omit, with spaces between them, a reply's schema, and a reply.
pub fn shaping(input: &[u8]) {
    let [picked, omitted, schema, body] = lines(input);
    let described = Route::get("/").output_schema(schema.parse().unwrap_or(json!({})));
    if let Some(nearest) = described.nearest_field(&picked) {
        assert!(described.has_field(&nearest) || !nearest.split('.').all(is_plain));
    }

    let mut route = Route::get("/").omit(omitted.split_whitespace());
    if !picked.is_empty() {
        route = route.pick(picked.split_whitespace());
    }
    let shape = |body: String| {
        let reply = Response::builder().header("content-type", "application/json");
        call(route.clone().reveal_all(), reply, body)
    };
    shape(body.clone());
    let [picked, omitted] = [&picked, &omitted].map(|paths| {
        let paths = paths.split_whitespace();
        paths
            .map(|it| it.split('.').collect())
            .collect::<Vec<Vec<_>>>()
    });
    let mut names = picked.iter().chain(&omitted).flatten();
    let Some(value) = body
        .parse()
        .ok()
        .filter(|_| names.all(|it| is_plain(it) || *it == "*"))
    else {
        return;
    };
    let [picked, omitted] =
        [&picked, &omitted].map(|it| Vec::from_iter(it.iter().map(Vec::as_slice)));
    for body in [respelled(&value), body] {
        let picked = Some(&*picked).filter(|it| !it.is_empty());
        let expected = kept(&body.parse().unwrap(), picked, &omitted);
        if let Some((expected, reply)) = expected.zip(shape(body)) {
            assert_eq!(reply.text().parse::<Value>().unwrap(), expected);
        }
    }
}

/// A status, a media type, a further header and a body. In them, `@`, `^` and `~` stand for the
/// request's credential as it is, and with the escapes of URLs and of JSON.
pub fn replies(input: &[u8]) {
    let in_url: String = SECRET.bytes().map(|it| format!("%{it:02X}")).collect();
    let in_json = escaped(SECRET).replace('"', "");
    let spellings = [SECRET, &in_url, &in_json];
    let [status, media, header, body] = lines(input).map(|line| {
        let marks = ['@', '^', '~'].into_iter().zip(spellings);
        marks.fold(line, |line, (mark, text)| line.replace(mark, text))
    });
    // Names are not withheld.
    let (name, value) = header.split_once(':').unwrap_or(("x", ""));
    if spellings
        .iter()
        .any(|it| [name, &media].concat().contains(it))
    {
        return;
    }
    let reply = Response::builder().status(status.parse().unwrap_or(200));
    let reply = reply.header("content-type", &media).header(name, value);
    let stays_json = status == "200" && media == "application/json" && object(&body).is_some();
    let Some(reply) = call(Route::post("/orders"), reply, body) else {
        return;
    };
    let (message, first) = (reply.message(), &reply.message()["result"]["content"][0]);
    for spelling in spellings {
        let as_sent = spelling.replace('\\', r"\\");
        assert!(!message.to_string().contains(&as_sent), "{message}");
    }
    if stays_json && message["result"]["isError"] != true {
        assert!(
            first["text"].as_str().and_then(object).is_some(),
            "{message}"
        );
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Search {
    q: String,
    limit: u32,
    tenant_id: String,
    filter: Option<Conditions>,
    any_of: Option<Vec<Conditions>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Conditions {
    tags: Option<Vec<String>>,
    deleted: Option<bool>,
    tenant_id: Option<String>,
}

thread_local! {
    static SEARCHER: TestClient = {
        let route = Route::post("/").json::<Search>().hide("filter.deleted").default("limit", 20);
        let route = route.rename("q", "query").fix("tenant_id", |who| Some(who?.subject().into()));
        let app = App::new(Router::new().fallback(async |body: Json<Value>| body));
        let tool = Tool::route("search", "Search.", &app, route.reveal_all()).without_reply_budget();
        client(McpRouter::new().tool(tool)).principal(Principal::builder("tests", "ada").build())
    };
}

/// The arguments of a route that has some hidden, fixed, renamed and optional.
pub fn edits(input: &[u8]) {
    let Some(sent) = str::from_utf8(input).ok().and_then(object) else {
        return;
    };
    let reply = block_on(
        SEARCHER
            .with(TestClient::clone)
            .call("search", sent.clone()),
    );
    assert_no_fault(&reply);
    let Some(seen) = reply.message()["result"].get("structuredContent") else {
        return;
    };
    assert!(
        seen["tenant_id"] == "ada" && seen["filter"]["deleted"].is_null(),
        "{seen}"
    );
    assert!(
        seen["limit"].is_number() && seen["query"].is_null(),
        "{seen}"
    );
    assert!(
        !sent["query"].is_string() || seen["q"] == sent["query"],
        "{seen}"
    );
    for inner in seen["any_of"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&seen["filter"]])
    {
        assert!(
            inner["tenant_id"].is_null() || inner["tenant_id"] == "ada",
            "{seen}"
        );
    }
}
