//! One list of comments, sent whole, shaped, in parts, with a schema or a key, or only parsed.

use std::sync::LazyLock;

use axum::Router;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use mcp_axum::route::{App, Route};
use mcp_axum::{McpRouter, Tool};
use serde_json::{Value, json};

/// A list of this many kilobytes.
fn comments(kilobytes: usize) -> Bytes {
    let comment = |id: usize| {
        let author = json!({"id": id % 97, "name": "Ada Lovelace", "following": false});
        let body = "The printer on the second floor is \"jammed\" again.\n".repeat(1 + id % 5);
        json!({"id": id, "created_at": "2026-07-28T09:30:00Z", "body": body, "author": author, "tags": ["office"]})
    };
    let count = kilobytes * 1000 / comment(1002).to_string().len();
    let all: Value = (0..count).map(comment).collect();
    json!({"comments": all, "total": count}).to_string().into()
}

/// The whole list meets these rules, and its first part does not.
fn schema() -> Value {
    let fields =
        json!({"id": {"type": "integer"}, "created_at": {"type": "string", "format": "date-time"}});
    let comment = json!({"type": "object", "properties": fields, "required": ["id", "body"]});
    let list = json!({"type": "array", "items": comment, "minItems": 1000});
    let fields = json!({"comments": list, "total": {"type": "integer"}});
    json!({"type": "object", "properties": fields, "required": ["comments", "total"], "additionalProperties": false})
}

static LISTS: [LazyLock<Bytes>; 3] = [
    LazyLock::new(|| comments(10)),
    LazyLock::new(|| comments(1000)),
    LazyLock::new(|| comments(10_000)),
];

pub(crate) fn router() -> McpRouter {
    let list = async |Path(size): Path<usize>| {
        let json = Bytes::clone(&LISTS[size % LISTS.len()]);
        ([(CONTENT_TYPE, "application/json")], json)
    };
    let app = App::new(Router::new().route("/{size}", get(list)));
    let route = || Route::get("/{size}").path::<usize>();
    let tool =
        |name, route| Tool::route(name, "List 10 KB, 1 MB or 10 MB of comments.", &app, route);
    let picked = route().pick(["comments.id", "comments.author.name"]);
    let parse = async || {
        serde_json::from_slice::<Value>(&LISTS[1])
            .is_ok()
            .to_string()
    };
    McpRouter::new()
        .tool(tool("comments", route()))
        .tool(tool("described", route().output_schema(schema())))
        .tool(tool("recorded", route()).idempotent())
        .tool(tool("whole", route()).without_reply_budget())
        .tool(tool("picked", picked).without_reply_budget())
        .tool(tool("omitted", route().omit(["comments.author.id"])).without_reply_budget())
        .tool(Tool::new("parse", "Parse 1 MB of comments.", parse).read_only())
}
