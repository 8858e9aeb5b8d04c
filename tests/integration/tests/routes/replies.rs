use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::{Method, Request, StatusCode};
use axum::response::{IntoResponse, Redirect};
use mcp_axum::operation::{self, Next, Operation};
use mcp_axum::route::Route;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Mcp, McpRouter};
use mcp_axum_legacy::Legacy;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::support::*;

async fn reply_to(
    method: Method,
    response: impl IntoResponse + Clone + Send + Sync + 'static,
) -> TestReply {
    let api = Router::new().fallback(async move || response);
    client(api, Route::new(method, "/"))
        .call("t", json!({}))
        .await
}

async fn typed(media_type: &'static str, bytes: &'static [u8]) -> TestReply {
    reply_to(Method::GET, ([("content-type", media_type)], bytes)).await
}

#[tokio::test]
async fn a_success_is_content_of_its_media_type() {
    let object = typed("Application/Problem+JSON; charset=utf-8", b"{\n\"a\": 1}").await;
    assert_eq!(
        (object.structured(), &*object.text()),
        (&json!({"a": 1}), r#"{"a":1}"#)
    );
    let broken = typed("application/json", b"{oops").await;
    assert_eq!(
        (broken.result().get("structuredContent"), &*broken.text()),
        (None, "{oops")
    );
    assert_eq!(typed("text/csv", b"a,b").await.text(), "a,b");
    let image = json!({"type": "image", "data": "/w==", "mimeType": "image/png"});
    assert_eq!(
        typed("image/png", b"\xff").await.result()["content"][0],
        image
    );
    let resource = json!({"uri": "reply:///t", "blob": "JVBERg==", "mimeType": "application/pdf"});
    assert_eq!(
        typed("application/pdf", b"%PDF").await.result()["content"][0]["resource"],
        resource
    );
    for status in [StatusCode::OK, StatusCode::NO_CONTENT] {
        assert_eq!(reply_to(Method::GET, status).await.text(), "Done.");
    }
}

#[tokio::test]
async fn unusual_json_is_structured_too() {
    let deep = format!("{}1{}", "[".repeat(40), "]".repeat(40));
    for text in [
        r#"{"\u00e9":1}"#,
        r#" {"a":[1.5e3,"\"\u00e9"]} "#,
        "7",
        "[123456789012345678901234567890]",
        &deep,
    ] {
        let body = ([("content-type", "application/json")], text.to_owned());
        let reply = reply_to(Method::GET, body).await;
        let expected = serde_json::from_str(text).unwrap();
        assert_eq!(
            (reply.structured(), &*reply.text()),
            (&expected, text.trim())
        );
    }
}

#[tokio::test]
async fn a_layer_reads_and_changes_a_json_reply() {
    let api = Router::new().fallback(async || axum::Json(json!({"a": 1})));
    let layer = operation::from_fn(async |operation: Operation, next: Next| {
        let mut outcome = next.run(operation).await?;
        let json = outcome.tool_result().unwrap().structured_content.as_ref();
        assert_eq!(json.unwrap().get(), r#"{"a":1}"#);
        outcome.tool_result_mut().unwrap().structured_content = None;
        Ok(outcome)
    });
    let client = TestClient::new(&endpoint(tool(api, Route::get("/")).layer(layer)));
    let reply = client.call("t", json!({})).await;
    assert_eq!(
        (reply.result().get("structuredContent"), &*reply.text()),
        (None, r#"{"a":1}"#)
    );
}

#[tokio::test]
async fn a_result_does_not_hold_the_apps_buffer() {
    let buffer = Arc::new(bytes::Bytes::from(b"[1]".to_vec()));
    let sent = buffer.clone();
    let api = Router::new()
        .fallback(async move || ([("content-type", "application/json")], sent.slice(..)));
    let layer = operation::from_fn(move |operation: Operation, next: Next| {
        let buffer = buffer.clone();
        async move {
            let outcome = next.run(operation).await;
            assert!(buffer.is_unique());
            outcome
        }
    });
    let client = TestClient::new(&endpoint(tool(api, Route::get("/")).layer(layer)));
    assert_eq!(client.call("t", json!({})).await.text(), "[1]");
}

#[tokio::test]
async fn a_failure_means_what_a_handlers_does() {
    assert_eq!(
        reply_to(Method::GET, (StatusCode::CONFLICT, "closed"))
            .await
            .tool_error(),
        "closed"
    );
    let refused = reply_to(Method::GET, StatusCode::UNAUTHORIZED).await;
    assert!(refused.tool_error().contains("401 Unauthorized"));
    let broken = reply_to(Method::GET, (StatusCode::BAD_GATEWAY, "password")).await;
    assert!(!broken.error().to_string().contains("password"));
}

#[tokio::test]
async fn a_redirect_is_reported() {
    assert!(
        reply_to(Method::GET, Redirect::to("/login"))
            .await
            .tool_error()
            .contains("to /login")
    );
    assert!(
        reply_to(Method::POST, Redirect::temporary("/new"))
            .await
            .tool_error()
            .contains("to /new")
    );
    let form = Router::new().fallback(async || Redirect::to("/tickets/1"));
    let unclear = client(form.clone(), Route::get("/"))
        .call("t", json!({}))
        .await;
    assert!(unclear.tool_error().contains("to /tickets/1"));
    let done = client(form, Route::get("/").redirects_when_done())
        .call("t", json!({}))
        .await;
    assert!(done.text().contains("to /tickets/1"));
}

#[tokio::test]
async fn an_endless_body_is_cut_off() {
    let endless = |status: StatusCode| {
        let chunks = || futures_util::stream::repeat(Ok::<_, Infallible>("0123456789"));
        let api = Router::new().fallback(async move || (status, Body::from_stream(chunks())));
        TestClient::new(&endpoint(tool(api, Route::get("/")).result_size(100_000)))
    };
    let success = endless(StatusCode::OK).call("t", json!({})).await;
    assert_eq!(success.error()["data"]["limit"], "result_size");
    let failure = endless(StatusCode::NOT_FOUND).call("t", json!({})).await;
    assert!(failure.tool_error().starts_with("0123456789"));
}

#[tokio::test]
async fn json_reaches_an_older_client_once_however_it_is_laid_out() {
    for text in [
        "[1]\n",
        " [1]",
        "\u{feff}[1]",
        "[\r\n  \"a b\",\n\t{\"c\": \"\\\" \"}\n]\n",
        "[\"\u{2028}\"]",
    ] {
        let api =
            Router::new().fallback(async move || ([("content-type", "application/json")], text));
        let mcp = Mcp::builder("tests", "1").legacy(Legacy::v2025());
        let mcp = mcp
            .build(McpRouter::new().tool(tool(api, Route::get("/"))))
            .unwrap();
        let call =
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t"}});
        let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize",
            "params": {"protocolVersion": "2025-06-18", "capabilities": {}}});
        let post = async |session: Option<&str>, message: Value| {
            let mut request = Request::post("/mcp")
                .header("host", "localhost")
                .header("content-type", "application/json");
            if let Some(session) = session {
                request = request.header("mcp-session-id", session);
            }
            let request = request.body(Body::from(message.to_string())).unwrap();
            mcp.router::<()>().oneshot(request).await.unwrap()
        };
        let greeted = post(None, hello).await;
        let reply = post(greeted.headers()["mcp-session-id"].to_str().ok(), call).await;
        let reply = axum::body::to_bytes(reply.into_body(), 4096).await.unwrap();
        let reply: Value = serde_json::from_slice(&reply).unwrap();
        let [block] = &reply["result"]["content"].as_array().unwrap()[..] else {
            panic!("{reply}");
        };
        let read = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        assert_eq!(
            read(block["text"].as_str().unwrap()),
            read(text.trim_start_matches('\u{feff}'))
        );
    }
}
