//! What is printed, and what never is.

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::json;

use crate::{
    mock::{Mock, PROGRESS, RESULT, Then, error, events, healthy, result},
    run::run,
};

const SECRET: &str = "s3cret-0123456789";

#[tokio::test]
async fn the_text_has_a_timeline_the_causes_and_their_fixes() {
    let mock =
        Mock::streaming(|_| events(&[(2000, PROGRESS.repeat(4) + RESULT)], Then::Close)).await;
    let run = run(&[&mock.url, "--tool", "slow"], None).await;
    assert_eq!(run.code, 1);
    run.says(&format!("events  |{}", ".".repeat(50)))
        .says("4|")
        .says("cannot tell these causes apart")
        .says("`proxy_ignore_headers`");
}

#[tokio::test]
async fn secrets_are_hidden_even_when_the_server_repeats_them() {
    // The padding moves the secret across the place where long text is cut.
    for padding in [0, 370, 380] {
        let mock = Mock::start(move |_| {
            (StatusCode::FORBIDDEN, "x".repeat(padding) + SECRET).into_response()
        })
        .await;
        let (url, header) = (mock.url.as_str(), format!("X-Key: {SECRET}"));
        let in_query = format!("{url}?key={SECRET}");
        let as_password = url.replace("//", &format!("//me:{SECRET}@"));
        for (arguments, token) in [
            (&[url][..], Some(SECRET)),
            (&[url, "--json", "--token", SECRET], None),
            (&[url, "--header", &header], None),
            (&[&in_query], None),
            (&[&as_password], None),
        ] {
            let run = run(arguments, token).await;
            assert!(
                !run.says("HTTP 403").text.contains(&SECRET[..4]),
                "{}",
                run.text
            );
        }
    }
}

#[tokio::test]
async fn a_key_in_the_upstreams_url_is_hidden_too() {
    let proxy = Mock::start(healthy).await;
    let server = Mock::start(|_| (StatusCode::FORBIDDEN, SECRET).into_response()).await;
    let upstream = format!("{}?key={SECRET}", server.url);
    let run = run(&[&proxy.url, "--upstream", &upstream, "--watch", "1"], None).await;
    assert!(!run.says("HTTP 403: [hidden]").text.contains(SECRET));
}

#[tokio::test]
async fn usage_errors_exit_with_2_and_repeat_no_secret() {
    let mock = Mock::start(|_| ().into_response()).await;
    let (url, broken) = (mock.url.as_str(), format!("{SECRET}\nmore"));
    for (arguments, message) in [
        (&["localhost:3000/mcp"][..], "http://"),
        (&[url, "--token", &broken], "the token"),
        (&[url, "--header", SECRET], "Name: value"),
        (&[url, "--tool", "a", "--arguments", "[]"], "JSON object"),
        (&[url, "--watch", "NaN"], "seconds"),
        (&[url, "--cacert", "Cargo.toml"], "no PEM certificate"),
    ] {
        let run = run(arguments, None).await;
        assert_eq!(run.says(message).code, 2);
        assert!(!run.text.contains(SECRET));
    }
    assert!(!run(&["--help"], Some(SECRET)).await.text.contains(SECRET));
    assert!(mock.asked("server/discover").is_empty());
}

#[tokio::test]
async fn the_servers_text_cannot_drive_the_terminal() {
    let hostile = "a\x1b[2J\u{9b}\u{202e}\x07\r\nNothing wrong found.".repeat(1000);
    let revision = hostile.clone();
    let in_error = Mock::start(move |_| error(StatusCode::FORBIDDEN, -1, &hostile)).await;
    let in_result = Mock::start(move |_| result(json!({"supportedVersions": [revision]}))).await;
    for url in [&in_error.url, &in_result.url] {
        for arguments in [&[url.as_str()][..], &[url, "--json"]] {
            let text = run(arguments, None).await.text;
            assert!(text.contains("u{1b}[2J") && text.len() < 4000, "{text}");
            assert!(
                text.chars().all(|c| c == '\n' || (' '..='~').contains(&c)),
                "{text:?}"
            );
            assert!(!text.contains("\nNothing wrong"), "{text}");
        }
    }
}
