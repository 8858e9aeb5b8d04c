//! An app that has a token in the browser, and no cookie.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use mcp_axum_signin::User;

use crate::support::*;

pub(crate) async fn single_page() -> App {
    let user = async |headers: HeaderMap| {
        let name = headers
            .get("authorization")?
            .to_str()
            .ok()?
            .strip_prefix("Bearer ")?;
        Some(User::new(name).with_scopes(["read"]))
    };
    App::with(
        base()
            .user(user)
            .login_page("https://spa.example/#/login")
            .single_page_app(),
    )
    .await
}

pub(crate) async fn prove(app: &App, user: &str, next: &str) -> Reply {
    let headers = [
        ("authorization", &*format!("Bearer {user}")),
        ("origin", "https://spa.example"),
    ];
    app.send(
        "POST",
        "/oauth/session",
        &headers,
        encode(&[("next", next)], &[]),
    )
    .await
}

pub(crate) fn next_of(login: &Reply) -> String {
    query(login.header("location").strip_suffix("#/login").unwrap())["next"].clone()
}

#[tokio::test]
async fn the_apps_page_proves_its_user_and_returns_to_consent() {
    let app = single_page().await;
    let next = next_of(&app.authorize("", &[("scope", "read admin")]).await);
    let proved = prove(&app, "alice", &next).await;
    assert_eq!(proved.header("access-control-allow-origin"), "*");
    let arrival = app.get(&proved.text("location"), "").await;
    let page = app
        .get(arrival.header("location"), &arrival.cookies())
        .await;
    app.answer(&page, "allow", &[])
        .await
        .assert_stops("another browser");
    let tokens = app.allow(&page, &arrival.cookies(), &[]).await;
    assert_eq!(app.verify(&tokens).await.unwrap().subject(), "alice");
    assert_eq!(tokens.text("scope"), "read");
}

#[tokio::test(start_paused = true)]
async fn a_proof_opens_one_page_in_one_browser_for_a_while() {
    let app = single_page().await;
    let request = next_of(&app.authorize("", &[]).await);
    for ending in ["time", "revocation"] {
        let url = prove(&app, "alice", "/oauth/apps").await.text("location");
        let cookies = app.get(&url, "").await.cookies();
        app.get(&url, &cookies).await.assert_says("alice");
        app.get(&url, "").await.assert_stops("another browser");
        // The app may have another user by now.
        next_of(&app.get("/oauth/apps", &cookies).await);
        next_of(
            &app.get(
                &format!("{request}&visit={}", query(&url)["visit"]),
                &cookies,
            )
            .await,
        );

        match ending {
            "time" => tokio::time::advance(Duration::from_mins(15)).await,
            _ => app
                .sign_in
                .disconnect_all(&User::new("alice"))
                .await
                .unwrap(),
        }
        next_of(&app.get(&url, &cookies).await);
    }
}

#[tokio::test]
async fn a_link_that_is_passed_on_logs_nobody_in() {
    let own = format!("{ORIGIN}/login");
    for login_page in ["/login", &own, "https://spa.example/login"] {
        let user =
            async |headers: HeaderMap| headers.contains_key("authorization").then_some("mallory");
        let app = App::with(base().user(user).login_page(login_page).single_page_app()).await;
        let logs_in = async |site, is_same_browser: bool| {
            let proved = prove(&app, "mallory", "/oauth/apps").await;
            let cookies = if is_same_browser {
                proved.cookies()
            } else {
                String::new()
            };
            let headers = [("sec-fetch-site", site), ("cookie", &*cookies)];
            let arrival = app
                .send("GET", &proved.text("location"), &headers, String::new())
                .await;
            !arrival.cookies().is_empty()
        };
        assert!(logs_in("same-origin", true).await, "{login_page}");
        assert!(!logs_in("none", false).await, "{login_page}");
        for site in ["cross-site", "same-site", "same-origin"] {
            let is_elsewhere = login_page.contains("spa.example");
            assert_eq!(
                logs_in(site, false).await,
                is_elsewhere,
                "{login_page} {site}"
            );
        }
    }
}

#[tokio::test]
async fn a_proof_needs_a_user_and_leads_only_to_our_pages() {
    let app = single_page().await;
    assert_eq!(
        prove(&app, "", "/oauth/apps").await.error(),
        (401, "login_required".into())
    );
    for next in [
        "",
        "//evil.example/oauth/apps",
        "https://app.example.evil.example/oauth/apps",
        "/oauth/authorize?a#b",
        "/oauth/token",
    ] {
        assert_eq!(prove(&app, "alice", next).await.status, 400, "{next}");
    }
    assert_eq!(
        prove(&App::new().await, "alice", "/oauth/apps")
            .await
            .status,
        404
    );
}

#[tokio::test]
async fn the_apps_extractor_may_refuse_a_missing_token_with_any_status() {
    for status in [
        StatusCode::BAD_REQUEST,
        StatusCode::FORBIDDEN,
        StatusCode::INTERNAL_SERVER_ERROR,
    ] {
        let user = move |headers: HeaderMap| async move {
            let is_alice = |header: &http::HeaderValue| header == "Bearer alice";
            let token = headers.get("authorization").filter(|it| is_alice(it));
            token.map(|_| "alice").ok_or(status)
        };
        let settings = base().user(user).login_page("https://spa.example/#/login");
        let app = App::with(settings.single_page_app()).await;
        let next = next_of(&app.authorize("", &[]).await);
        assert_eq!(prove(&app, "mallory", &next).await.status, status.as_u16());

        let url = prove(&app, "alice", &next).await.text("location");
        let cookies = app.get(&url, "").await.cookies();
        let page = app.get(&url, &cookies).await;
        app.answer(&page, "allow", &[])
            .await
            .assert_stops("another browser");
        let tokens = app.allow(&page, &cookies, &[]).await;
        assert_eq!(app.verify(&tokens).await.unwrap().subject(), "alice");
    }
}
