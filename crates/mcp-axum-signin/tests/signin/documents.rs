//! Clients whose id is the URL of their metadata. Every URL here is the test's own server.

use futures_util::future::join_all;
use mcp_axum_signin::SignIn;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_client_signs_in_with_its_document_which_is_fetched_once() {
    let (app, host) = (App::new().await, Host::start().await);
    let odd = json!({"client_name": null, "token_endpoint_auth_method": "tls_client_auth", "grant_types": ["a"]});
    for (path, members) in [("/plain.json", json!({})), ("/odd.json", odd)] {
        let id = host.publish(path, members);
        let named = [("client_id", &*id)];
        let pages = join_all((0..8).map(|_| app.authorize("alice", &named))).await;
        assert!(pages.iter().all(|page| page.body.contains("Published by")));
        let tokens = app
            .refresh(&app.connect("alice", &named).await, &named)
            .await;
        assert_eq!(app.verify(&tokens).await.unwrap().client(), Some(&*id));
        assert_eq!(host.requests(path).len(), 1);
    }
}

#[tokio::test]
async fn a_bad_document_gets_an_error_page_and_is_not_kept() {
    let (app, host) = (App::new().await, Host::start().await);
    let (id, real) = (host.url("/client"), host.publish("/real", json!({})));
    let with = |members| document(&id, members).to_string();
    for (status, body, words) in [
        (302, with(json!({})), "answered 302"),
        (404, with(json!({})), "answered 404"),
        (500, with(json!({})), "could not be fetched"),
        (200, with(json!({"pad": "a".repeat(40_000)})), "32 KiB"),
    ] {
        host.reply("/client", status, &[("location", &real)], body);
        app.authorize("alice", &[("client_id", &id)])
            .await
            .assert_stops(words);
    }
    assert!(host.requests("/real").is_empty());
    for (body, words) in [
        ("<html>".to_owned(), "not JSON"),
        ("[]".to_owned(), "client_id"),
        (with(json!({"client_id": real})), "client_id"),
    ] {
        host.reply("/client", 200, &[], body);
        app.authorize("alice", &[("client_id", &id)])
            .await
            .assert_stops(words);
    }
    host.publish("/client", json!({}));
    app.connect("alice", &[("client_id", &id)]).await;
    let elsewhere = [
        ("client_id", &*id),
        ("redirect_uri", "https://other.example/cb"),
    ];
    app.authorize("alice", &elsewhere)
        .await
        .assert_stops("has not registered");
}

#[tokio::test]
async fn nothing_is_fetched_from_a_url_that_is_not_allowed() {
    let host = Host::start().await;
    let id = host.publish("/client", json!({}));
    let guarded = SignIn::builder(ORIGIN)
        .on_refresh(async |user| user)
        .login_page("/login");
    let guarded = App::with(guarded.user(async || "alice")).await;
    guarded
        .authorize("", &[("client_id", &id)])
        .await
        .assert_stops("must use https");
    let secure = id.replace("http:", "https:");
    guarded
        .authorize("", &[("client_id", &secure)])
        .await
        .assert_stops("not public");

    let listed = App::with(settings().document_hosts(["client.example"])).await;
    listed
        .authorize("alice", &[("client_id", &id)])
        .await
        .assert_stops("not allowed");

    let app = App::new().await;
    for url in [
        host.url("/"),
        host.url("/a/../client"),
        host.url("/client#a"),
        id.replace("//", "//a@"),
    ] {
        app.authorize("alice", &[("client_id", &url)])
            .await
            .assert_stops("invalid_client");
    }
    assert_eq!(
        app.redeem("made-up", &[("client_id", &id)]).await.status,
        400
    );
    assert!(host.requests("/client").is_empty() && host.requests("/").is_empty());
}

#[tokio::test]
async fn a_hosts_outage_signs_nobody_out_but_a_withdrawn_document_does() {
    let (app, host) = (App::new().await, Host::start().await);
    let id = host.url("/client");
    let serve = |status| {
        host.reply(
            "/client",
            status,
            &[("cache-control", "public, No-Store")],
            document(&id, json!({})),
        )
    };
    serve(200);
    let tokens = app.connect("alice", &[("client_id", &id)]).await;
    for status in [503, 403, 429, 302, 307, 200] {
        serve(status);
        assert_eq!(app.refresh(&tokens, &[]).await.status, 200, "{status}");
    }
    host.reply("/client", 200, &[], "<html>Back soon");
    app.refresh(&tokens, &[]).await.ok();
    serve(410);
    assert_eq!(app.refresh(&tokens, &[]).await.status, 401);
    serve(503);
    let token = ("token", &*tokens.text("refresh_token"));
    app.post("/oauth/revoke", &[token]).await.ok();
    app.assert_ended(&tokens).await;
}
