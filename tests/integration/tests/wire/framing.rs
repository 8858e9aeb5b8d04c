//! JSON-RPC messages, good and bad, and the errors that end a call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_axum::{McpRouter, Progress, Tool};
use mcp_axum_protocol::{code, meta};
use serde_json::{Value, json};

use crate::support::{Ask, REVISION, Server, builder, call, rpc, tools};

fn echo() -> Ask {
    call("echo", json!({}))
}

fn remove(object: &mut Value, member: &str) {
    object.as_object_mut().unwrap().remove(member).unwrap();
}

#[tokio::test]
async fn what_is_not_one_request_is_invalid() {
    let server = Server::of(builder(), tools()).await;
    let with_id = |id: Value| echo().edit(|message| message["id"] = id);
    for (ask, id, cause) in [
        (with_id(Value::Null), None, "`id`"),
        (with_id(json!(1.5)), None, "`id`"),
        (with_id(json!(true)), None, "`id`"),
        (with_id(json!({})), None, "`id`"),
        (
            echo().edit(|message| *message = json!([message])),
            None,
            "batch",
        ),
        (echo().body(" []"), None, "batch"),
        (echo().body("42"), None, "object"),
        (echo().replace("\"2.0\"", "\"1.0\""), Some(7), "jsonrpc"),
        (echo().replace("\"2.0\"", "2.0"), Some(7), "jsonrpc"),
        (
            echo().edit(|message| message["method"] = 1.into()),
            Some(7),
            "method",
        ),
        (
            echo().edit(|message| remove(message, "method")),
            Some(7),
            "method",
        ),
        (
            echo().replace("{", r#"{"method":"tools/list","#),
            Some(7),
            "duplicate",
        ),
    ] {
        let reply = server.send(ask).await;
        reply.assert_error(400, code::INVALID_REQUEST, &[cause]);
        assert_eq!(reply.last()["id"].as_i64(), id, "{reply:?}");
    }
}

#[tokio::test]
async fn what_is_not_json_is_a_parse_error() {
    let server = Server::of(builder(), tools()).await;
    for body in [&b""[..], b"{", b"{}{}", b"{\"id\":7,}", b"\"\xff\""] {
        let reply = server.send(echo().body(body)).await;
        reply.assert_error(400, code::PARSE_ERROR, &["the body is not"]);
    }
}

#[tokio::test]
async fn malformed_params_are_named_with_the_id() {
    let server = Server::of(builder(), tools()).await;
    let with =
        |member: &str, value: Value| echo().edit(|message| message["params"][member] = value);
    let in_meta =
        |key: &str, value: Value| echo().edit(|message| message["params"]["_meta"][key] = value);
    for (ask, cause) in [
        (with("name", json!(5)), "params.name"),
        (with("arguments", json!([])), "params.arguments"),
        (with("arguments", json!("{}")), "params.arguments"),
        (with("_meta", json!([])), "_meta"),
        (with("_meta", Value::Null), meta::PROTOCOL_VERSION),
        (
            in_meta(meta::CLIENT_CAPABILITIES, json!([])),
            meta::CLIENT_CAPABILITIES,
        ),
        (in_meta(meta::LOG_LEVEL, json!("loud")), "logLevel"),
        (echo().progress(true), "progressToken"),
        (
            echo().edit(|message| message["params"] = json!(["echo"])),
            "params",
        ),
        (
            echo().replace(r#""name""#, r#""n\u0061me":"count","name""#),
            "duplicate",
        ),
        (
            call("echo", json!({"text": "a"})).replace(r#""text""#, r#""text":"b","text""#),
            "twice",
        ),
    ] {
        let reply = server.send(ask).await;
        reply.assert_error(400, code::INVALID_PARAMS, &[cause]);
        assert_eq!(reply.last()["id"], 7);
    }
}

#[tokio::test]
async fn ids_and_progress_tokens_come_back_as_they_were_written() {
    let server = Server::of(builder(), tools()).await;
    for text in [
        "0",
        "-1",
        "9007199254740993",
        "123456789012345678901234567890",
        "1.0",
        r#""""#,
        r#""7""#,
        r#""a\n\ndata: \"é\u0000😀""#,
    ] {
        let ask = call("count", json!({}))
            .progress("token")
            .replace(r#""token""#, text)
            .replace(r#""id":7"#, &format!("\"id\":\n {text}\n"));
        let reply = server.send(ask).await;
        assert_eq!(reply.text(), "counted");
        assert!(
            reply.body.contains(&format!(r#""id":{text},"#)),
            "{reply:?}"
        );
        assert!(
            reply.body.contains(&format!(r#""progressToken":{text}"#)),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn a_call_without_arguments_has_empty_ones() {
    let server = Server::of(builder(), tools()).await;
    for ask in [
        rpc("tools/call", json!({"name": "echo"})),
        call("echo", Value::Null),
    ] {
        assert_eq!(server.send(ask).await.text(), "nothing");
    }
}

#[tokio::test]
async fn unknown_methods_and_names_are_told_apart() {
    let server = Server::of(builder(), tools()).await;
    for method in ["tools/dance", "ping", "logging/setLevel", "Tools/List"] {
        let reply = server.send(rpc(method, json!({}))).await;
        reply.assert_error(404, code::METHOD_NOT_FOUND, &[method]);
    }
    let reply = server.send(call("Echo", json!({}))).await;
    reply.assert_error(200, code::INVALID_PARAMS, &["unknown tool", "Echo"]);
}

/// A server whose `echo` records that it ran.
async fn watched() -> (Server, Arc<AtomicBool>) {
    let ran = Arc::new(AtomicBool::new(false));
    let flag = ran.clone();
    let handler = move || async move { flag.store(true, Ordering::SeqCst) };
    let router = McpRouter::new().tool(Tool::new("echo", "Record the call.", handler));
    (Server::of(builder(), router).await, ran)
}

#[tokio::test]
async fn a_notification_is_accepted_and_runs_nothing() {
    let (server, ran) = watched().await;
    let cancelled = rpc("notifications/cancelled", json!({"requestId": 7}));
    let bare = cancelled.clone().edit(|message| remove(message, "params"));
    for ask in [cancelled, bare.without("mcp-method"), echo()] {
        let reply = server.send(ask.edit(|message| remove(message, "id"))).await;
        assert_eq!((reply.status, &*reply.body), (202, ""));
    }
    assert!(!ran.load(Ordering::SeqCst));
}

#[tokio::test]
async fn older_clients_are_told_the_revision_and_run_nothing() {
    let (server, ran) = watched().await;
    let initialize = rpc("initialize", json!({"protocolVersion": "2025-11-25"}));
    let older = |ask: Ask| {
        ask.edit(|message| remove(&mut message["params"], "_meta"))
            .without("mcp-method")
            .without("mcp-name")
    };
    for ask in [older(echo()), older(initialize.clone())] {
        let reply = server
            .send(ask.clone().header("mcp-protocol-version", "2025-06-18"))
            .await;
        reply.assert_error(400, code::UNSUPPORTED_REVISION, &[REVISION]);
        let data = json!({"supported": [REVISION], "requested": "2025-06-18"});
        assert_eq!(reply.last()["error"]["data"], data);

        let reply = server
            .send(ask.clone().without("mcp-protocol-version"))
            .await;
        reply.assert_error(400, code::HEADER_MISMATCH, &[REVISION]);
        server
            .send(ask)
            .await
            .assert_error(400, code::INVALID_PARAMS, &[REVISION]);
    }
    server
        .send(initialize)
        .await
        .assert_error(404, code::METHOD_NOT_FOUND, &[REVISION]);
    assert!(!ran.load(Ordering::SeqCst));
    server.send(echo()).await;
    assert!(ran.load(Ordering::SeqCst));
}

#[tokio::test]
async fn a_panic_is_an_internal_error_without_its_text() {
    async fn panics(progress: Progress) -> String {
        progress.report(1.0, None).await;
        tokio::time::sleep(Duration::from_millis(5)).await;
        panic!("a secret")
    }
    let router = McpRouter::new().tool(Tool::new("panics", "Panic.", panics));
    let server = Server::of(builder(), router).await;
    let silent = call("panics", json!({}));
    for (ask, messages) in [(silent.clone(), 1), (silent.progress(1), 2)] {
        let reply = server.send(ask).await;
        assert_eq!(reply.last()["error"]["code"], code::INTERNAL_ERROR);
        assert_eq!(
            (reply.messages.len(), &reply.last()["id"]),
            (messages, &json!(7))
        );
        assert!(!reply.body.contains("secret"));
    }
}

#[tokio::test]
async fn a_question_that_the_client_cannot_answer_names_the_capability() {
    let server = Server::of(builder(), tools()).await;
    for declared in [
        json!({}),
        json!({"sampling": {}}),
        json!({"elicitation": {"url": {}}}),
    ] {
        let ask = call("confirm", json!({}))
            .edit(|message| message["params"]["_meta"][meta::CLIENT_CAPABILITIES] = declared);
        let reply = server.send(ask).await;
        reply.assert_error(400, code::MISSING_CAPABILITY, &[]);
        assert!(reply.last()["error"]["data"]["requiredCapabilities"]["elicitation"].is_object());
    }
}

#[tokio::test]
async fn json_may_nest_up_to_the_limit() {
    let server = Server::of(builder().ignore_unknown_arguments(), tools()).await;
    // The message, `params` and `arguments` are three levels themselves.
    let nested = |depth: usize| {
        let value = "[".repeat(depth - 3) + &"]".repeat(depth - 3);
        call("echo", json!({"deep": "here"})).replace(r#""here""#, &value)
    };
    assert_eq!(server.send(nested(128)).await.text(), "nothing");
    for depth in [129, 100_000] {
        let reply = server.send(nested(depth)).await;
        reply.assert_error(400, code::LIMIT_EXCEEDED, &["json_depth"]);
    }
}
