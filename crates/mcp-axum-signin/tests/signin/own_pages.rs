//! The app's own routes, with sign-in's idea of who is logged in.

use std::time::Duration;

use axum::routing::any;
use axum::{Extension, Router};
use mcp_axum::Principal;
use mcp_axum::store::MemoryStore;
use mcp_axum_signin::User;

use crate::single_page::{next_of, prove, single_page};
use crate::support::*;

pub(crate) fn with_console(mut app: App) -> App {
    let name = any(async |Extension(user): Extension<User>| user.subject().to_owned());
    let console = app.sign_in.require_login(Router::new().route("/", name));
    app.router = app.router.nest("/console", console);
    app
}

/// The cookies of a browser that has gone through the app's login, and where it ends.
async fn log_in(app: &App, user: &str, wanted: &str) -> (String, String) {
    let ours = app.get(wanted, "").await;
    let next = next_of(&app.get(ours.header("location"), "").await);
    let url = prove(app, user, &next).await.text("location");
    let first = app.get(&url, "").await.cookies();
    let last = app.get(&url, &first).await;
    (
        format!("{first}; {}", last.cookies()),
        last.header("location").to_owned(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_single_page_apps_user_opens_its_pages_for_a_while() {
    let app = with_console(single_page().await);
    for ending in ["time", "revocation"] {
        let (cookies, end) = log_in(&app, "alice", "/console?page=log&tool=a%26b").await;
        assert_eq!(end, format!("{ORIGIN}/console?page=log&tool=a%26b"));
        app.get("/console?page=tools", &cookies)
            .await
            .assert_says("alice");
        for half in cookies.split("; ") {
            assert_eq!(app.get("/console", half).await.sent("to"), "/console");
        }
        let form = async |site| {
            let headers = [("cookie", &*cookies), ("sec-fetch-site", site)];
            app.send("POST", "/console", &headers, String::new()).await
        };
        form("same-origin").await.assert_says("alice");
        form("same-site").await.assert_stops("another site");

        match ending {
            "time" => tokio::time::advance(Duration::from_mins(15)).await,
            _ => app
                .sign_in
                .disconnect_all(&User::new("alice"))
                .await
                .unwrap(),
        }
        assert_eq!(app.get("/console", &cookies).await.sent("to"), "/console");
        form("same-origin")
            .await
            .assert_stops("nothing was changed");
    }
}

#[tokio::test]
async fn a_visit_to_another_page_does_not_open_them() {
    let app = with_console(single_page().await);
    let (cookies, _) = log_in(&app, "alice", "/console").await;
    let (name, _) = cookies
        .rsplit_once("; ")
        .unwrap()
        .1
        .split_once('=')
        .unwrap();
    let url = prove(&app, "alice", "/oauth/apps").await.text("location");
    let other = format!(
        "{}; {name}={}",
        app.get(&url, "").await.cookies(),
        query(&url)["visit"]
    );
    assert_eq!(app.get("/console", &other).await.sent("to"), "/console");
}

#[tokio::test]
async fn an_apps_own_cookie_is_enough_and_an_agents_token_is_refused() {
    let app = with_console(App::new().await);
    app.get("/console", "alice").await.assert_says("alice");
    let ours = app.get("/console", "").await;
    let next = app.get(ours.header("location"), "").await.sent("next");
    let back = app.get(&next, "alice").await;
    assert_eq!(back.header("location"), format!("{ORIGIN}/console"));
    assert_eq!(back.cookies(), "");

    let token = app.sign_in.mint_token(&User::new("alice")).await.unwrap();
    let headers = [
        ("cookie", "alice"),
        ("authorization", &format!("Bearer {token}")),
    ];
    let reply = app.send("GET", "/console", &headers, String::new()).await;
    reply.assert_stops("An agent cannot use it");
}

#[tokio::test]
async fn the_way_back_stays_on_the_site() {
    let app = App::new().await;
    let go = async |to| {
        app.get(
            &format!("/oauth/continue?{}", encode(&[("to", to)], &[])),
            "alice",
        )
        .await
    };
    for to in [
        "",
        "https://evil.example",
        "@evil.example",
        ".evil.example",
        "/a\r\nb: c",
    ] {
        go(to).await.assert_stops("not whole");
    }
    assert_eq!(
        go("//evil.example").await.header("location"),
        format!("{ORIGIN}//evil.example")
    );
}

#[tokio::test]
async fn the_tx_layer_gives_the_website_the_principal_of_the_users_tokens() {
    let mut app = App::new().await;
    let who = any(async |who: Principal| {
        format!("{} {} {:?}", who.issuer(), who.subject(), who.tenant())
    });
    let layer = app.sign_in.tx_layer(MemoryStore::new());
    app.router = Router::new().route("/who", who).layer(layer);
    let expected = format!("{ORIGIN} alice Some(\"acme\")");
    app.get("/who", "alice@acme").await.assert_says(&expected);
    assert_eq!(app.get("/who", "").await.status, 401);
}
