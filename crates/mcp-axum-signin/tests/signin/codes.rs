//! Redeeming a code.

use std::time::Duration;

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_code_needs_its_own_verifier_client_and_redirect() {
    let app = App::new().await;
    let code = app.code("alice", &[]).await;
    for (change, error) in [
        (("code_verifier", ""), "invalid_request"),
        (("code_verifier", CHALLENGE), "invalid_grant"),
        (("client_id", "other"), "invalid_grant"),
        (("client_id", ""), "invalid_client"),
        (
            ("redirect_uri", "https://client.example/cb/"),
            "invalid_grant",
        ),
        (("code", &code[..code.len() - 1]), "invalid_grant"),
    ] {
        assert_eq!(
            app.redeem(&code, &[change]).await.text("error"),
            error,
            "{change:?}"
        );
    }
    let tokens = app.redeem(&code, &[("redirect_uri", CALLBACK)]).await.ok();
    assert_eq!(tokens.header("cache-control"), "no-store");
    assert_eq!(tokens.text("token_type"), "Bearer");
    assert_eq!(tokens.json()["expires_in"], 900);
}

#[tokio::test(start_paused = true)]
async fn a_replayed_code_ends_its_grant() {
    let app = App::new().await;
    let (code, bystander) = (
        app.code("alice", &[]).await,
        app.connect("alice", &[]).await,
    );
    let tokens = app.redeem(&code, &[]).await;
    tokio::time::advance(Duration::from_secs(600)).await;

    // The code alone, as in a browser's history, can do no harm.
    assert_eq!(
        app.redeem(&code, &[("code_verifier", CHALLENGE)])
            .await
            .status,
        400
    );
    app.verify(&tokens).await.unwrap();

    assert_eq!(
        app.redeem(&code, &[]).await.error(),
        (400, "invalid_grant".into())
    );
    app.assert_ended(&tokens).await;
    assert_eq!(app.redeem(&code, &[]).await.status, 400);
    app.verify(&bystander).await.unwrap();
}

#[tokio::test]
async fn a_race_for_a_code_leaves_no_grant() {
    let app = App::on(Watched::default(), settings()).await;
    for head_start in 0..12 {
        let code = app.code("alice", &[]).await;
        let replies = join_all((0..3).map(async |place| {
            for _ in 0..place * head_start {
                tokio::task::yield_now().await;
            }
            app.redeem(&code, &[]).await
        }))
        .await;
        let winners: Vec<_> = replies.iter().filter(|reply| reply.status == 200).collect();
        assert_eq!(winners.len(), 1, "{head_start}");
        app.assert_ended(winners[0]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_code_lasts_two_minutes() {
    let app = App::new().await;
    let (early, late) = (app.code("alice", &[]).await, app.code("alice", &[]).await);
    tokio::time::advance(Duration::from_secs(119)).await;
    app.redeem(&early, &[]).await.ok();
    tokio::time::advance(Duration::from_secs(1)).await;
    assert_eq!(app.redeem(&late, &[]).await.text("error"), "invalid_grant");
}

#[tokio::test]
async fn a_bad_body_is_told_why() {
    let app = App::new().await;
    for (body, status, words) in [
        (
            r#"{"grant_type": "refresh_token"}"#.to_owned(),
            400,
            "not JSON",
        ),
        (
            "grant_type=a&grant_type=b".to_owned(),
            400,
            "more than one grant_type",
        ),
        (String::new(), 400, "no grant_type"),
        ("a".repeat(40_000), 413, "32 KiB"),
    ] {
        let reply = app.send("POST", "/oauth/token", &[], body).await;
        assert!(
            reply.status == status && reply.text("error_description").contains(words),
            "{reply:?}"
        );
    }
}
