//! Failed and anonymous requests are slowed, and good ones are not.

use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::ConnectInfo;
use http::Request;
use serde_json::json;
use tower::ServiceExt;

use crate::support::*;

/// The first refusal of a flood.
async fn flood(request: impl AsyncFn() -> Reply) -> Reply {
    for _ in 0..5000 {
        let reply = request().await;
        if reply.status == 429 {
            assert_eq!(reply.header("retry-after"), "1");
            return reply;
        }
    }
    panic!("nothing was refused");
}

#[tokio::test]
async fn by_default_a_flood_from_everyones_address_stops_no_good_request() {
    let app = App::new().await;
    let mut tokens = app.connect("alice", &[]).await;
    let made_up = format!("{}.a.b", "a".repeat(22));
    let failed = flood(async || app.refresh(&tokens, &[("refresh_token", &made_up)]).await).await;
    assert_eq!(failed.text("error"), "temporarily_unavailable");
    flood(async || app.post("/oauth/revoke", &[("token", "unknown")]).await).await;
    flood(async || app.post("/oauth/consent", &[]).await)
        .await
        .assert_stops("Too many");
    flood(async || app.register(json!({"redirect_uris": [CALLBACK]})).await).await;
    let page = flood(async || app.authorize("", &[]).await).await;
    assert!(page.attribute("href").starts_with("/login?next="));

    for _ in 0..150 {
        app.get("/.well-known/oauth-authorization-server", "")
            .await
            .ok();
        tokens = app.refresh(&tokens, &[]).await.ok();
    }
    app.connect("bob", &[]).await;
    app.get("/oauth/apps", "bob").await.ok();
    app.post("/oauth/revoke", &[("token", &tokens.text("refresh_token"))])
        .await
        .ok();
}

#[tokio::test]
async fn each_address_has_its_own_limit_and_cannot_name_another() {
    let app = App::with(settings().rate_limit(1, 1).trust_proxy("10.0.0.0/8")).await;
    let fail = async |peer: &str, forwarded: &str| {
        let request = Request::post("/oauth/token")
            .header("x-forwarded-for", forwarded)
            .extension(ConnectInfo(peer.parse::<SocketAddr>().unwrap()));
        let request = request.body(Body::empty()).unwrap();
        Reply::read(app.router.clone().oneshot(request).await.unwrap()).await
    };
    // Addresses are hashed, so a few can share a limit.
    let served = async |peer: fn(u8) -> String| {
        let mut served = 0;
        for n in 0..40 {
            served += usize::from(fail(&peer(n), &format!("192.0.2.{n}")).await.status == 400);
        }
        served
    };
    assert!(served(|_| "10.0.0.1:1".into()).await > 30);
    assert!(served(|n| format!("198.51.100.{n}:1")).await > 30);
    assert!(served(|_| "203.0.113.1:1".into()).await < 10);
    assert!(served(|n| format!("[2001:db8::{n}]:1")).await < 10);

    let open = App::with(settings().without_rate_limit()).await;
    for _ in 0..300 {
        assert_eq!(open.post("/oauth/token", &[]).await.status, 400);
    }
}
