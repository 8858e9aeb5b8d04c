//! The target for the console's queries and forms.

use axum::Router;
use http::Request;
use mcp_axum::operations::ActivityLog;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, Principal, Tool};
use mcp_axum_console::{Console, Operator};
use serde_json::json;

use crate::sign_in::{FORM, post, send};
use crate::support::builder;
use crate::{SECRET, block_on, lines};

/// A page's query, a form to post to it, and a caller's name. The operator is one tenant's admin.
pub fn console(input: &[u8]) {
    let [query, form, name] = lines(input);
    let (mcp, other) = block_on(async {
        let tools = McpRouter::new().tool(Tool::new("ping", "Ping.", async || "pong"));
        let builder = builder()
            .store(MemoryStore::new())
            .activity(ActivityLog::default())
            .switches();
        let mcp = builder.build(tools).unwrap();
        let [own, other] = [(&*name, "acme"), (SECRET, "globex")].map(|(subject, tenant)| {
            let who = Principal::builder("tests", subject).tenant(tenant).build();
            TestClient::new(&mcp).principal(who)
        });
        own.call(&name, json!({})).await;
        other.call("ping", json!({})).await;
        (mcp, other)
    });
    let admin = async || Operator::new("admin").for_tenant("acme");
    let console: Router = Console::new(&mcp).router(admin);
    let (_, page) = send(&console, Request::get("/?page=switches"), String::new());
    let (_, rest) = page.split_once(r#"name="ticket" value=""#).unwrap();
    let (url, (ticket, _)) = (format!("/?{query}"), rest.split_once('"').unwrap());
    for request in [post(&url, FORM), Request::get(&url)] {
        let (location, page) = send(&console, request, format!("ticket={ticket}&{form}"));
        assert!(location.is_none_or(|it| it.starts_with('?')));
        assert!(
            !page.contains("<script") || query.contains("export"),
            "{page}"
        );
        let is_quoted = [&query, &form, &name].iter().any(|it| it.contains("s3cr"));
        assert!(is_quoted || !page.contains(SECRET), "{page}");
    }
    assert_eq!(block_on(other.call("ping", json!({}))).text(), "pong");
}
