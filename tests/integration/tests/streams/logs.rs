//! Spans, the audit event, and the log of stream writes.

use mcp_axum::task::Task;
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Limits, McpRouter, TaskSupport, Tool};
use opentelemetry::trace::{SpanKind, Status};
use opentelemetry_sdk::trace::SpanData;
use serde_json::json;

use crate::support::recording::{spans_of_trace, take_log, take_spans_around_audits};
use crate::support::*;

const PARENT: &str = "00f067aa0ba902b7";

fn traced(call: Call, trace_id: &str) -> Call {
    call.meta("traceparent", format!("00-{trace_id}-{PARENT}-01"))
}

fn attribute(span: &SpanData, key: &str) -> Option<String> {
    let found = span.attributes.iter().find(|pair| pair.key.as_str() == key);
    found.map(|pair| pair.value.to_string())
}

/// The fields of each event with this target.
fn events(log: &[String], target: &str) -> Vec<String> {
    log.iter()
        .filter_map(|line| Some(line.split_once(&format!(" {target}: "))?.1.to_owned()))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_calls_span_follows_the_conventions_and_joins_the_traceparent() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4731";
    Server::new()
        .ask(traced(report_then_sleep(secs(20)), TRACE).meta("tracestate", "vendor=1"))
        .await;

    let [span] = &spans_of_trace(TRACE)[..] else {
        panic!("one span is expected")
    };
    assert_eq!(
        (&*span.name, &span.span_kind),
        ("tools/call work", &SpanKind::Server)
    );
    assert_eq!(span.parent_span_id.to_string(), PARENT);
    assert_eq!(span.span_context.trace_state().header(), "vendor=1");
    for (key, value) in [
        ("mcp.method.name", Some("tools/call")),
        ("gen_ai.tool.name", Some("work")),
        ("mcp.protocol.version", Some("2026-07-28")),
        ("jsonrpc.request.id", Some("7")),
        ("gen_ai.operation.name", Some("execute_tool")),
        ("error.type", None),
        ("rpc.response.status_code", None),
        ("mcp.resource.uri", None),
        ("mcp.session.id", None),
    ] {
        assert_eq!(attribute(span, key).as_deref(), value, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_span_has_the_resource_the_client_and_the_transport() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4740";
    let uri = "absent://ann:secret@notes/1?token=secret";
    let read = rpc("resources/read", json!({"uri": uri})).header("mcp-name", uri);
    let mut request = traced(read, TRACE).request();
    let peer = std::net::SocketAddr::from(([127, 0, 0, 9], 4711));
    request
        .extensions_mut()
        .insert(axum::extract::ConnectInfo(peer));
    Server::new().send(request).await.finish().await;

    let span = &spans_of_trace(TRACE)[0];
    for (key, value) in [
        ("mcp.resource.uri", Some("absent://notes/1")),
        ("rpc.response.status_code", Some("-32602")),
        ("client.address", Some("127.0.0.9")),
        ("client.port", Some("4711")),
        ("network.transport", Some("tcp")),
        ("network.protocol.name", Some("http")),
        ("network.protocol.version", Some("1.1")),
        ("gen_ai.operation.name", None),
    ] {
        assert_eq!(attribute(span, key).as_deref(), value, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_older_clients_span_has_a_digest_of_its_session_id() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4741";
    let server = Server::with(builder().legacy(mcp_axum_legacy::Legacy::v2025()));
    let send = async |call: Call, method: &str, params| {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut call = call.header("mcp-protocol-version", "2025-06-18");
        call.headers.remove("mcp-method");
        call.headers.remove("mcp-name");
        let request = call.request_with(message.to_string().into());
        server.send(request).await.finish().await
    };
    let client = json!({"name": "old", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let opened = send(echo("a"), "initialize", hello).await;
    let id = opened.headers["mcp-session-id"].to_str().unwrap();
    let meta = json!({"traceparent": format!("00-{TRACE}-{PARENT}-01")});
    let call = json!({"name": "echo", "arguments": {"text": "a"}, "_meta": meta});
    send(echo("a").header("mcp-session-id", id), "tools/call", call).await;

    let digest = attribute(&spans_of_trace(TRACE)[0], "mcp.session.id").unwrap();
    assert_eq!(digest.len(), 32);
    assert!(!id.contains(&digest) && !take_log().concat().contains(id));
}

#[tokio::test(start_paused = true)]
async fn a_failed_calls_span_has_the_error_type() {
    for (trace, call, name, error) in [
        (
            "4bf92f3577b34da6a3ce929d0e0e4732",
            tool("fail", json!({})),
            "tools/call fail",
            "tool_error",
        ),
        (
            "4bf92f3577b34da6a3ce929d0e0e4733",
            tool("absent", json!({})),
            "tools/call",
            "-32602",
        ),
    ] {
        Server::new().ask(traced(call, trace)).await;

        let span = &spans_of_trace(trace)[0];
        assert_eq!(
            (&*span.name, attribute(span, "error.type").as_deref()),
            (name, Some(error))
        );
        assert!(matches!(span.status, Status::Error { .. }));
    }
}

#[tokio::test(start_paused = true)]
async fn a_malformed_traceparent_is_ignored() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4734";
    let server = Server::new();
    for parent in [
        json!(format!("ff-{TRACE}-{PARENT}-01")),
        json!(format!("00-{TRACE}-0000000000000000-01")),
        json!(format!("00-{TRACE}-{PARENT}")),
        json!({"trace": TRACE}),
    ] {
        server
            .ask(echo("a").meta("traceparent", parent))
            .await
            .assert_result();
    }

    assert!(spans_of_trace(TRACE).is_empty());
    assert!(!take_log().concat().contains(TRACE));
}

#[tokio::test(start_paused = true)]
async fn a_whole_reply_is_audited_outside_its_span() {
    let server = Server::new();
    for call in [
        echo("a"),
        rpc("tools/list", json!({})),
        rpc("tools/list", json!({})).without_progress(),
        rpc("tools/list", json!({"cursor": "made up"})).without_progress(),
    ] {
        server.ask(call.clone()).await;

        assert_eq!(take_spans_around_audits(), [None], "{}", call.text());
    }
}

#[tokio::test(start_paused = true)]
async fn one_audit_event_says_who_called_what_and_how_it_ended() {
    let server = Server::protected(Limits::default());
    for (call, what) in [
        (
            sleep(secs(20)),
            r#"name="work" revision="2026-07-28" outcome="ok" duration_ms=20000"#,
        ),
        (
            tool("fail", json!({})),
            r#"name="fail" revision="2026-07-28" outcome="tool_error" duration_ms=0"#,
        ),
        (
            tool("tight", json!({"wait_ms": 5000})),
            r#"name="tight" revision="2026-07-28" outcome="error" code=-31003 reason="call_time" duration_ms=2000"#,
        ),
    ] {
        server.ask(call.by("ann")).await;

        let who = r#"issuer="keys" subject="ann" client="cli" tenant="acme""#;
        assert_eq!(
            events(&take_log(), "mcp_axum::audit"),
            [format!(r#"mcp request {who} method="tools/call" {what}"#)]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_client_left_is_audited_as_what_became_of_it() {
    let server = Server::new();
    for (name, outcome) in [
        ("work", r#"outcome="cancelled""#),
        ("stubborn", r#"outcome="ok""#),
    ] {
        drop(
            server
                .open(tool(name, json!({"reports": 1, "wait_ms": 1000})))
                .await,
        );
        tokio::time::sleep(secs(2)).await;

        let audit = events(&take_log(), "mcp_axum::audit");
        assert!(audit.len() == 1 && audit[0].contains(outcome), "{audit:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_is_audited_when_it_is_accepted_and_when_it_ends() {
    let job = tool("job", json!({"wait_ms": 1000})).allowing_tasks();
    Server::protected(Limits::default())
        .ask(job.by("ann"))
        .await;
    tokio::time::sleep(secs(2)).await;

    let [accepted, ended] = &events(&take_log(), "mcp_axum::audit")[..] else {
        panic!("two events are expected")
    };
    assert!(accepted.contains(r#"outcome="task""#), "{accepted}");
    assert_eq!(
        ended,
        r#"mcp task issuer="keys" subject="ann" client="cli" tenant="acme" name="job" outcome="ok""#
    );
}

#[tokio::test(start_paused = true)]
async fn a_hand_off_is_audited_as_one_and_so_is_its_real_ending() {
    let tool = Tool::new("job", "", async |task: Task| task.hand_off()).task(TaskSupport::Required);
    let mcp = builder().build(McpRouter::new().tool(tool)).unwrap();
    let created = TestClient::new(&mcp)
        .with_tasks()
        .call("job", json!({}))
        .await;
    settle().await;
    let id = created.result()["taskId"].as_str().unwrap();
    assert!(
        mcp.tasks()
            .finish(id, Err::<(), _>(Error::invalid("no")))
            .await
            .unwrap()
    );

    let mut audit = events(&take_log(), "mcp_axum::audit");
    audit.retain(|event| event.starts_with("mcp task"));
    let endings =
        ["handed_off", "tool_error"].map(|how| format!(r#"mcp task name="job" outcome="{how}""#));
    assert_eq!(audit, endings);
}

#[tokio::test]
async fn the_audit_event_believes_a_forwarded_address_only_from_a_trusted_proxy() {
    for (builder, address) in [
        (builder(), "127.0.0.1"),
        (builder().trust_proxy("127.0.0.1"), "203.0.113.7"),
    ] {
        let listening = Server::with(builder).serve(|serve| serve).await;
        let mut client = listening.client(socket::Version::Http1).await;
        client
            .ask(echo("a").header("x-forwarded-for", "203.0.113.7"))
            .await;

        let audit = events(&take_log(), "mcp_axum::audit").concat();
        assert!(audit.contains(&format!(" address={address} ")), "{audit}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_level_logs_a_token_an_argument_or_a_result() {
    let server = Server::protected(Limits::default());
    for call in [
        echo("private").by("ann"),
        tool("work", json!({"reports": "private"})).by("ann"),
        echo("private").header("authorization", "Bearer private"),
        rpc("resources/read", json!({"uri": "test://notes/private"}))
            .header("mcp-name", "test://notes/private")
            .by("ann"),
    ] {
        server.ask(call).await;

        let log = take_log().concat();
        assert!(
            !log.is_empty() && !log.contains("private") && !log.contains("key-"),
            "{log}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_callers_line_break_does_not_start_a_log_line() {
    let mut message: serde_json::Value = serde_json::from_str(&echo("a").text()).unwrap();
    message["id"] = "one\ntwo".into();
    Server::new()
        .send(echo("a").request_with(message.to_string().into()))
        .await
        .finish()
        .await
        .assert_result();

    let log = take_log();
    let of_call = log.iter().filter(|line| !line.contains("the tool list"));
    assert_eq!(of_call.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn each_stream_write_is_logged_with_its_time_and_size() {
    let reply = Server::new().ask(report_then_sleep(secs(20))).await;

    let flags = [
        "keep_alive=false last=false",
        "keep_alive=true last=false",
        "keep_alive=false last=true",
    ];
    let expected: Vec<_> = reply
        .frames
        .iter()
        .zip(flags)
        .map(|((time, text), flags)| {
            format!(
                "stream write bytes={} elapsed_ms={} {flags}",
                text.len(),
                time.as_millis()
            )
        })
        .collect();
    assert_eq!(events(&take_log(), "mcp_axum::stream"), expected);
}
