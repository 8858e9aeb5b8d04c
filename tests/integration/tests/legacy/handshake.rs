use http::Method;
use mcp_axum_legacy::{Legacy, Revision};
use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_served_revision_is_granted_and_any_other_gets_the_newest() {
    let client = Server::new().client();
    for (asked, given) in [
        (NOVEMBER, NOVEMBER),
        (JUNE, JUNE),
        (MARCH, MARCH),
        (OLDEST, NOVEMBER),
        ("2099-01-01", NOVEMBER),
    ] {
        let session = client.initialize(asked).await;
        assert_eq!(
            text(&session.call("caller").await),
            format!("tester {given}")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_result_describes_the_server() {
    let response = Server::new()
        .client()
        .post(greeting(JUNE))
        .await
        .last()
        .await;
    let expected = json!({
        "protocolVersion": JUNE,
        "serverInfo": {"name": "fixture", "title": "Fixture", "version": "1.0.0"},
        "instructions": "Be brief.",
        "capabilities": {
            "tools": {"listChanged": true},
            "prompts": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "completions": {},
            "logging": {},
        },
    });
    assert_eq!(response["result"], expected);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_initialize_starts_no_session() {
    let client = Server::new().client();
    for params in [
        json!({}),
        json!({"protocolVersion": JUNE, "capabilities": []}),
    ] {
        let mut reply = client.post(request(4, "initialize", params)).await;
        let response = reply.last().await;
        assert_eq!(
            (&response["id"], &response["error"]["code"]),
            (&json!(4), &json!(-32602))
        );
        assert_eq!(reply.header("mcp-session-id"), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_with_no_params_or_no_version_header_is_served_under_the_sessions_revision() {
    let session = Server::new().session(MARCH).await;
    let bare = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    for client in [
        session.without("mcp-protocol-version"),
        session.with("mcp-protocol-version", NOVEMBER),
        session.with("mcp-protocol-version", "2025-03-26, 2025-03-26"),
        session.without("accept").at("/mcp/"),
    ] {
        assert!(client.post(bare.clone()).await.last().await["result"]["tools"].is_array());
        assert_eq!(text(&client.call("caller").await), "tester 2025-03-26");
    }
}

#[tokio::test(start_paused = true)]
async fn refusals_and_discovery_name_the_revisions_of_their_url() {
    let june = || Legacy::new([Revision::V2025_06_18]).http_sse();
    let beside = Server::of(june()).client();
    let both = json!(["2026-07-28", JUNE]);
    let discovery = beside.modern("server/discover").await.last().await;
    assert_eq!(discovery["result"]["supportedVersions"], both);
    let session = beside.initialize(NOVEMBER).await;
    let later = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}});
    for (date, params) in [
        (MARCH, json!({})),
        ("nonsense", json!({})),
        ("2099-01-01", later),
    ] {
        let client = session.with("mcp-protocol-version", date);
        let mut reply = client.post(request(1, "tools/list", params)).await;
        assert_eq!(reply.status, 400);
        assert_eq!(
            reply.last().await["error"]["data"],
            json!({"supported": both, "requested": date})
        );
    }

    let apart = Server::of(june().path("/old")).client();
    let discovery = apart.modern("server/discover").await.last().await;
    assert_eq!(
        discovery["result"]["supportedVersions"],
        json!(["2026-07-28"])
    );
    assert_eq!(apart.post(greeting(JUNE)).await.status, 400);
    assert_eq!(apart.at("/old").initialize(JUNE).await.ping().await, 200);
    let refusal = apart.at("/old").modern("tools/list").await.last().await;
    assert_eq!(refusal["error"]["data"]["supported"], json!([JUNE]));
}

#[tokio::test(start_paused = true)]
async fn the_current_revision_gets_no_session_behaviour() {
    let session = Server::new().session(NOVEMBER).await;
    let mut reply = session
        .with("mcp-session-id", "unknown")
        .modern("tools/list")
        .await;
    assert_eq!(reply.last().await["result"]["resultType"], "complete");
    assert_eq!(session.modern("ping").await.status, 404);
    assert_eq!(
        session.modern("initialize").await.header("mcp-session-id"),
        None
    );
    let modern = session.with("mcp-protocol-version", "2026-07-28");
    assert_eq!(
        (modern.get().await.status, modern.delete().await.status),
        (405, 405)
    );

    let meta = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}});
    assert_eq!(
        session.ask("tools/list", meta).await["error"]["code"],
        -32020
    );
    assert_eq!(session.ping().await, 200);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_method_is_not_a_404_which_would_end_the_session() {
    let session = Server::new().session(NOVEMBER).await;
    for method in [
        "nothing",
        "server/discover",
        "subscriptions/listen",
        "tasks/get",
        "a\nb",
        "é",
        "",
    ] {
        let mut reply = session.post(request(1, method, json!({}))).await;
        assert_eq!(reply.status, 200, "{method}");
        assert_eq!(reply.last().await["error"]["code"], -32601, "{method}");
    }
}

#[tokio::test(start_paused = true)]
async fn malformed_requests_get_clear_errors() {
    let session = Server::new().session(NOVEMBER).await;
    for (body, code) in [
        ("{", -32700),
        ("[", -32700),
        ("7", -32600),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/list"}"#,
            -32600,
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}"#,
            -32602,
        ),
    ] {
        let mut reply = session.send(Method::POST, body).await;
        assert_eq!(
            (reply.status, &reply.last().await["error"]["code"]),
            (400, &json!(code)),
            "{body}"
        );
    }
    assert_eq!(session.with("content-type", "text/plain").ping().await, 415);
    let put = session.send(Method::PUT, ()).await;
    assert_eq!(
        (put.status, put.header("allow")),
        (405, Some("GET, POST, DELETE"))
    );
}

#[tokio::test(start_paused = true)]
async fn the_reply_has_a_format_that_the_client_accepts() {
    let server = Server::new();
    let streams = server
        .client()
        .with("accept", "text/event-stream")
        .initialize(JUNE)
        .await;
    assert!(
        streams
            .post(request(1, "ping", json!({})))
            .await
            .is_stream()
    );

    let plain = streams.with("accept", "application/json");
    let mut reply = plain.post(count(1, 20)).await;
    assert!(!reply.is_stream());
    assert_eq!(text(&reply.last().await), "counted");
    assert_eq!(plain.call("confirm").await["error"]["code"], -32021);
    assert_eq!(plain.get().await.status, 406);
}
