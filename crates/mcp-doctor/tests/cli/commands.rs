//! The subcommands, against servers that misbehave. `tests/system` has them against real ones.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

use crate::{
    mock::{Asked, Mock, PROGRESS, Then, error, events, result},
    run::run,
};

const SECRET: &str = "s3cret-0123456789";

async fn with_tools(reply: impl Fn(&Asked) -> Response + Send + Sync + 'static) -> Mock {
    Mock::start(move |asked| match asked.method.as_str() {
        "server/discover" => {
            result(json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}))
        }
        "initialize" => error(StatusCode::NOT_FOUND, -32601, "no such method"),
        _ => reply(asked),
    })
    .await
}

#[tokio::test]
async fn list_reads_every_page() {
    let mock = with_tools(|asked| match asked.params["cursor"].as_str() {
        None => result(
            json!({"tools": [{"name": "a", "description": "One.\nMore."}], "nextCursor": "b"}),
        ),
        Some(_) => {
            let schema = json!({"properties": {"limit": {}, "query": {}}, "required": ["query"]});
            result(json!({"tools": [{"name": "b", "inputSchema": schema}]}))
        }
    })
    .await;
    let run = run(&["list", &mock.url], None).await;
    assert_eq!(
        (run.code, run.text.as_str()),
        (0, "a()\n    One.\nb(query, limit?)\n")
    );
}

#[tokio::test]
async fn a_list_that_breaks_off_or_has_no_end_saves_nothing() {
    let page = || result(json!({"tools": [], "nextCursor": "again"}));
    let breaks = with_tools(move |asked| match asked.params.get("cursor") {
        None => page(),
        Some(_) => StatusCode::BAD_GATEWAY.into_response(),
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "earlier").unwrap();
    for (mock, why) in [
        (breaks.await, "HTTP 502"),
        (with_tools(move |_| page()).await, "does not end"),
    ] {
        let run = run(
            &["save", &mock.url, file.path().to_str().unwrap(), "--json"],
            None,
        )
        .await;
        assert_eq!(run.code, 3);
        assert!(run.report()["error"].as_str().unwrap().contains(why));
        assert_eq!(std::fs::read(&file).unwrap(), b"earlier");
    }
}

#[tokio::test]
async fn a_call_is_sent_once_and_its_exit_code_tells_the_outcome() {
    let mock = with_tools(
        |asked| match asked.params["name"].as_str().unwrap_or_default() {
            "data" => result(json!({"content": [], "structuredContent": 7})),
            "image" => result(
                json!({"content": [{"type": "image", "mimeType": "image/png", "data": "AA=="}]}),
            ),
            "fails" => {
                result(json!({"content": [{"type": "text", "text": "Sold out."}], "isError": true}))
            }
            "asks" => result(json!({"resultType": "input_required"})),
            "cut" => events(&[(0, PROGRESS)], Then::Close),
            "endless" => events(&[(0, PROGRESS)], Then::StayOpen),
            "scoped" => error(StatusCode::FORBIDDEN, -1, "needs admin"),
            _ => error(StatusCode::OK, -32602, "unknown tool"),
        },
    )
    .await;
    let outcomes = [
        ("data", 0, "7\n"),
        ("image", 0, "[image image/png]\n"),
        ("fails", 1, "Sold out.\n"),
        ("other", 1, "error -32602: unknown tool\n"),
        ("asks", 3, "`input_required`"),
        ("cut", 3, "may have run"),
        ("endless", 3, "within --wait"),
        ("scoped", 3, "needs admin"),
    ];
    for (tool, code, words) in outcomes {
        let wait = if tool == "endless" { "2" } else { "60" };
        let run = run(&["call", &mock.url, tool, "--wait", wait], None).await;
        assert_eq!(run.says(words).code, code, "{tool}");
    }
    assert_eq!(mock.asked("tools/call").len(), outcomes.len());
}

#[tokio::test]
async fn data_comes_whole_but_for_secrets_and_terminal_controls() {
    let words = format!("{} customers é\n\x1b[2J\u{9b}\u{202e}", "x".repeat(500));
    let sent = format!("{words}{SECRET}");
    let mock = with_tools(move |_| {
        result(json!({"tools": [{"name": sent}], "content": [{"type": "text", "text": sent}]}))
    })
    .await;
    let url = mock.url.as_str();
    for command in [
        &["list", url][..],
        &["call", url, "a"],
        &["schemas", url],
        &["save", url],
    ] {
        for form in [&[][..], &["--json"]] {
            let run = run(
                &[command, form, &["-H", "X-Tenant: customers"]].concat(),
                Some(SECRET),
            )
            .await;
            run.says(&words[..513])
                .says(r"\u001b[2J\u009b\u202e[hidden]");
        }
    }
    let run = run(&["call", url, "a", "--json"], Some(SECRET)).await;
    assert_eq!(run.report()["content"][0]["text"], words + "[hidden]");
}

#[tokio::test]
async fn a_refusal_is_no_verdict_and_repeats_no_secret() {
    let mock = Mock::start(|_| (StatusCode::UNAUTHORIZED, SECRET).into_response()).await;
    let run = run(&["schemas", &mock.url], Some(SECRET)).await;
    assert_eq!(run.says("wants a valid token").says("[hidden]").code, 3);
}

#[tokio::test]
async fn a_file_that_is_no_catalogue_is_a_usage_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    for (text, why) in [
        ("", "is not what"),
        ("{}", "is not what"),
        (r#"{"format": 2}"#, "newer mcp-doctor"),
    ] {
        std::fs::write(path, text).unwrap();
        assert_eq!(run(&["compare", path, path], None).await.says(why).code, 2);
    }
}

#[tokio::test]
async fn completions_and_help_know_the_subcommands_and_the_diagnosis() {
    for shell in ["bash", "zsh", "fish"] {
        let run = run(&["completions", shell], None).await;
        assert_eq!(run.says("compare").says("upstream").code, 0);
    }
    let help = run(&["--help"], None).await;
    help.says("Finds why").says("<URL>").says("compare");
}
