//! What real clients do with headers and streams.

use axum::Json;
use mcp_axum::{Error, McpRouter, Progress, Resource, Tool};
use mcp_axum_legacy::Legacy;
use mcp_axum_protocol::code;
use serde_json::{Value, json};

use crate::support::{REVISION, Server, builder, call, rpc, tools};

const VERSION: &str = "mcp-protocol-version";
const BREAKS: &str = "a\u{2028}b\u{2029}c\u{85}d\u{2026}";

#[tokio::test]
async fn unicode_line_breaks_are_escaped_in_every_message() {
    async fn speak(progress: Progress) -> Json<Value> {
        progress.report_with(1.0, None, BREAKS).await;
        Json(json!({"text": BREAKS}))
    }
    let router = McpRouter::new()
        .tool(Tool::new("speak", BREAKS.repeat(500), speak))
        .tool(Tool::new("fail", "Fail.", async || {
            Err::<(), _>(Error::rpc(1, BREAKS))
        }))
        .resource(Resource::new("a://b", "b", async || BREAKS))
        .merge(tools());
    let server = Server::of(builder().legacy(Legacy::v2025().sessionless()), router).await;
    for ask in [
        call("echo", json!({"text": BREAKS})),
        call("speak", json!({})).progress(1),
        call("fail", json!({})),
        rpc("tools/list", json!({})),
        rpc("resources/read", json!({"uri": "a://b"})),
    ] {
        let older = ask
            .clone()
            .header(VERSION, "2025-11-25")
            .replace(REVISION, "2025-11-25");
        let streamed = ask.clone().header("accept", "text/event-stream");
        for ask in [ask, older, streamed] {
            let reply = server.send(ask).await;
            assert!(
                !reply.body.contains(['\u{2028}', '\u{2029}', '\u{85}']),
                "{reply:?}"
            );
            assert!(
                reply
                    .messages
                    .iter()
                    .all(|it| it.to_string().contains(BREAKS)),
                "{reply:?}"
            );
            let media = ["application/json", "text/event-stream; charset=utf-8"];
            assert!(media.contains(&reply.header("content-type")), "{reply:?}");
        }
    }
}

#[tokio::test]
async fn a_repeated_version_header_has_one_reading_unless_its_values_differ() {
    for builder in [builder(), builder().legacy(Legacy::v2025())] {
        let server = Server::of(builder, tools()).await;
        let echo = || call("echo", json!({"text": "hi"}));
        for ask in [
            echo().header(VERSION, "2026-07-28, 2026-07-28"),
            echo().also(VERSION, REVISION),
        ] {
            assert_eq!(server.send(ask).await.text(), "hi");
        }
        for ask in [
            echo().header(VERSION, "2025-11-25,2026-07-28"),
            echo().also(VERSION, "2025-11-25"),
        ] {
            let reply = server.send(ask).await;
            reply.assert_error(400, code::HEADER_MISMATCH, &[REVISION, "2025-11-25"]);
        }
    }
}

#[tokio::test]
async fn a_handshake_with_no_version_header_is_told_the_revisions() {
    let message = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-11-25", "capabilities": {},
    }});
    let ask = rpc("initialize", json!({}))
        .without(VERSION)
        .without("mcp-method");
    let server = Server::of(builder(), tools()).await;
    let reply = server.send(ask.body(message.to_string())).await;
    reply.assert_error(400, code::HEADER_MISMATCH, &[REVISION]);
    assert_eq!(
        reply.last()["error"]["data"]["supported"],
        json!([REVISION])
    );
}

#[tokio::test]
async fn a_subscription_to_nothing_is_acknowledged_and_ended() {
    let server = Server::of(builder(), tools()).await;
    for wanted in [
        json!({}),
        json!({"toolsListChanged": false, "resourceSubscriptions": []}),
        json!({"resourceSubscriptions": ["no://such"]}),
    ] {
        let reply = server
            .send(rpc(
                "subscriptions/listen",
                json!({"notifications": wanted}),
            ))
            .await;
        assert_eq!(reply.messages.len(), 2);
        assert_eq!(
            reply.messages[0]["method"],
            "notifications/subscriptions/acknowledged"
        );
        assert_eq!(reply.result()["resultType"], "complete");
    }
}
