//! A token reaches no log and no reply.

use std::sync::Arc;

use http::HeaderMap;
use mcp_axum::operation::{Next, Operation, from_fn};
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, Principal, Tool};
use mcp_axum_oauth::SubjectToken;
use serde_json::{Value, json};

use crate::support::*;

async fn careless(who: Principal, token: SubjectToken, headers: HeaderMap) -> String {
    let shown = format!("{who:?} {:?} {token:?} {headers:?}", who.claims::<Value>());
    tracing::info!(shown, "a careless handler");
    shown
}

#[tokio::test]
async fn no_part_of_a_token_is_logged_or_sent_back() {
    let file = tempfile::NamedTempFile::new().unwrap();
    // For the whole process: a subscriber for one thread misses events that others raised first.
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(Arc::new(file.reopen().unwrap()))
        .init();
    let tools = McpRouter::new()
        .tool(Tool::new("careless", "Log everything.", careless))
        .tool(Tool::new("admin", "Administer.", async || ()).scope("admin"))
        .layer(from_fn(async |operation: Operation, next: Next| {
            tracing::info!(?operation, "a careless layer");
            next.run(operation).await
        }));
    let mcp = protected().build(tools.any_signed_in_caller()).unwrap();

    let tokens = [
        alice().sign(),
        alice().claim("exp", 1).sign(),
        alice().claim("aud", "elsewhere").sign(),
        "an-opaque-secret".to_owned(),
    ];
    let mut seen = String::new();
    for token in &tokens {
        let once = TestClient::new(&mcp).token(token);
        let other_scheme = TestClient::new(&mcp).header("authorization", &format!("DPoP {token}"));
        for client in [once.clone(), once.token(token), other_scheme] {
            for tool in ["careless", "admin", "absent"] {
                seen += &format!("{:?}", client.call(tool, json!({})).await);
            }
        }
    }

    seen += &String::from_utf8_lossy(&std::fs::read(file.path()).unwrap());
    for logged in ["a careless handler", "a careless layer", "request refused"] {
        assert!(seen.contains(logged), "nothing logged `{logged}`");
    }
    for part in tokens.iter().flat_map(|token| token.split('.')) {
        assert!(!seen.contains(part), "`{part}` was shown");
    }
}
