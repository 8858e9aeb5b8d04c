//! The log calls a fault what is one, and nothing else.

use axum::Json;
use mcp_axum::task::TaskFilter;
use mcp_axum::testing::TestClient;
use mcp_axum::{Limits, McpRouter, Principal, TaskSupport, Tool};
use serde_json::json;
use tower::ServiceBuilder;

use crate::support::recording::{take_log, with_metrics};
use crate::support::*;

fn lines(words: &str) -> Vec<String> {
    let mut log = take_log();
    log.retain(|line| line.contains(words));
    log
}

fn client(tool: Tool) -> TestClient {
    TestClient::new(&builder().build(McpRouter::new().tool(tool)).unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_its_client_closes_is_no_error() {
    with_metrics(async |metrics| {
        let mut subscription = Server::new().open(listen()).await;
        subscription.next().await.unwrap();
        drop(subscription);
        settle().await;

        let audit = lines("mcp request").concat();
        assert!(
            audit.contains(r#"outcome="ok""#) && !audit.contains("ERROR"),
            "{audit}"
        );
        let series = format!("{:?}", metrics.series());
        assert!(!series.contains("error_type"), "{series}");
    })
    .await;
}

#[tokio::test]
async fn refusals_before_dispatch_are_audited_at_a_bounded_rate_for_each_caller() {
    let server = Server::protected(Limits::default());
    let mismatched = |who| echo("a").by(who).header("mcp-name", "other");
    let started = std::time::Instant::now();
    for _ in 0..500 {
        server.ask(mismatched("flooder")).await;
    }
    let (seconds, flood) = (started.elapsed().as_secs() as usize, lines("mcp refusal"));
    assert!((1..=10 * (seconds + 2)).contains(&flood.len()), "{flood:?}");

    server.ask(mismatched("bystander")).await;
    let audit = lines("mcp refusal").concat();
    for field in [
        r#"subject="bystander""#,
        "status=400",
        r#"reason="header_mismatch""#,
    ] {
        assert!(audit.contains(field), "{audit}");
    }
}

#[tokio::test]
async fn an_operator_can_tell_a_machine_from_the_user_of_its_name() {
    let job = Tool::new("job", "Work.", async || "done").task(TaskSupport::Required);
    let mcp = builder().build(McpRouter::new().tool(job)).unwrap();
    let user = Principal::builder("tests", "namesake").build();
    for (who, is_machine) in [(user.clone(), false), (user.into_machine(), true)] {
        let client = TestClient::new(&mcp).principal(who.clone()).with_tasks();
        client.call("job", json!({})).await.result();
        let mismatched = client.header("mcp-name", "other");
        mismatched.call("job", json!({})).await;

        let log = take_log();
        for event in ["mcp request", "mcp refusal"] {
            let line = log.iter().find(|line| line.contains(event)).expect(event);
            assert!(line.contains("namesake"), "{line}");
            assert_eq!(line.contains("machine=true"), is_machine, "{line}");
        }
        let own = TaskFilter::default().principal(&who);
        let listed = mcp.tasks().list(&own).await.unwrap().tasks;
        assert_eq!(listed.len(), 1);
        assert_eq!(listed[0].is_machine, is_machine);
    }
}

#[tokio::test]
async fn a_refused_stranger_is_audited_by_address() {
    let builder = builder()
        .trust_proxy("127.0.0.1")
        .legacy(mcp_axum_legacy::Legacy::v2025());
    let listening = Server::with(builder).serve(|serve| serve).await;
    let mut client = listening.client(socket::Version::Http1).await;
    for (name, value, reason) in [
        ("origin", "https://elsewhere.example", "origin"),
        ("content-type", "text/plain", "malformed"),
        ("mcp-protocol-version", "1999-01-01", "header_mismatch"),
    ] {
        let forwarded = echo("a").header("x-forwarded-for", "203.0.113.9");
        client.ask(forwarded.header(name, value)).await;

        let [audit] = &lines("mcp refusal")[..] else {
            panic!("one event is expected for {reason}")
        };
        assert!(
            audit.contains("address=203.0.113.9") && audit.contains(reason),
            "{audit}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn shed_load_is_an_overload_and_no_internal_error() {
    let shed = ServiceBuilder::new().load_shed().concurrency_limit(1);
    let slow = Tool::new("slow", "Wait.", async || tokio::time::sleep(secs(1)).await);
    let client = client(slow.layer(shed.into_inner()));
    let (first, second) = tokio::join!(
        client.call("slow", json!({})),
        client.call("slow", json!({}))
    );

    assert_eq!(first.text(), "Done.");
    assert_eq!(
        (second.status().as_u16(), &second.error()["code"]),
        (503, &json!(-31004))
    );
    assert_eq!(second.headers()["retry-after"], "1");
    assert_eq!(lines(" ERROR "), [""; 0]);
}

#[tokio::test]
async fn output_that_clients_will_refuse_is_logged_with_its_tool_and_field() {
    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Ratio {
        ratio: f64,
    }
    let root = async |Json(Ratio { ratio })| {
        Json(Ratio {
            ratio: ratio.sqrt(),
        })
    };
    let client = client(Tool::new("root", "Take the root.", root));
    for (ratio, warnings) in [(4, 0), (-4, 1)] {
        client
            .call("root", json!({"ratio": ratio}))
            .await
            .structured();
        let log = lines(" WARN ");
        assert_eq!(log.len(), warnings, "{log:?}");
        assert!(
            log.iter()
                .all(|line| line.contains(r#"tool="root""#) && line.contains("`ratio`"))
        );
    }
}

#[tokio::test]
async fn build_warns_of_what_clients_refuse_and_says_which() {
    let brackets = json!({"type": "object", "properties": {"filter[a]": {}}});
    for (tool, words) in [
        (Tool::new("a.b", "Dotted.", async || ()), Some("Claude")),
        (
            Tool::new("a".repeat(65), "Long.", async || ()),
            Some("OpenAI"),
        ),
        (
            Tool::new("a", "Odd.", async || ()).input_schema(brackets),
            Some("filter[a]"),
        ),
        (Tool::new("a".repeat(64), "Fine.", async || ()), None),
    ] {
        drop(client(tool));
        let log = lines(" WARN ");
        assert_eq!(log.len(), usize::from(words.is_some()), "{log:?}");
        assert!(
            log.iter()
                .zip(words)
                .all(|(line, words)| line.contains(words)),
            "{log:?}"
        );
    }
}

#[tokio::test]
async fn only_a_repair_that_saves_a_call_is_counted() {
    with_metrics(async |metrics| {
        let server = Server::new();
        for reports in [json!(0), json!("0"), json!("-1"), json!("many")] {
            server.ask(tool("work", json!({"reports": reports}))).await;
        }
        assert_eq!(
            metrics.get(r#"mcp_server_arguments_repaired{gen_ai_tool_name="work"}"#),
            1.0
        );
    })
    .await;
}

#[tokio::test]
async fn an_older_request_whose_header_names_another_tool_is_audited() {
    let legacy = mcp_axum_legacy::Legacy::v2025().sessionless();
    let mcp = builder().legacy(legacy).build(McpRouter::new()).unwrap();
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wipe"}});
    let request = http::Request::post("/mcp")
        .header("host", "localhost")
        .header("content-type", "application/json")
        .header("mcp-name", "list");
    let request = request
        .body(axum::body::Body::from(body.to_string()))
        .unwrap();
    tower::ServiceExt::oneshot(mcp.router::<()>(), request)
        .await
        .unwrap();
    let audit = lines("mcp refusal");
    assert!(
        audit.len() == 1 && audit[0].contains("header_mismatch"),
        "{audit:?}"
    );
}
