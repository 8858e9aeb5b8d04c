//! A version header that disagrees with the handshake.

use crate::support::*;

fn assert_names(response: &serde_json::Value, dates: [&str; 2]) {
    let message = response["error"]["message"].as_str().unwrap();
    let (cause, _) = message
        .split_once("this server speaks")
        .unwrap_or((message, ""));
    assert!(dates.iter().all(|date| cause.contains(date)), "{message}");
}

#[tokio::test(start_paused = true)]
async fn the_session_decides_between_revisions_that_are_served() {
    let session = Server::new().session(JUNE).await;
    for header in [NOVEMBER, "2025-06-18, 2025-06-18"] {
        let response = session
            .with("mcp-protocol-version", header)
            .call("caller")
            .await;
        assert_eq!(text(&response), "tester 2025-06-18");
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_disagreement_is_an_error_that_names_both() {
    let server = Server::new();
    let session = server.session(JUNE).await;
    for header in ["2026-07-28", "2031-01-01"] {
        let in_session = session.with("mcp-protocol-version", header);
        assert_names(&in_session.call("caller").await, [header, JUNE]);
        let fresh = server.client().with("mcp-protocol-version", header);
        assert_names(
            &fresh.post(greeting(JUNE)).await.last().await,
            [header, JUNE],
        );
    }
    let both = session.with("mcp-protocol-version", "2025-06-18, 2025-11-25");
    assert_names(&both.call("caller").await, [JUNE, NOVEMBER]);
}
