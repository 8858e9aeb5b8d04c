//! The page of connected apps.

use std::time::Duration;

use axum::response::Html;
use mcp_axum::auth::Verifier;
use mcp_axum::store::{Store, Write};
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, Tool};
use mcp_axum_signin::User;
use serde_json::{Value, json};

use crate::support::*;

const APPS: &str = "/oauth/apps";

/// The ticket and the id of the page's first app.
fn first_form(page: &Reply) -> (String, String) {
    let (_, button) = page
        .body
        .split_once(r#"name="disconnect" value=""#)
        .unwrap();
    (
        page.attribute("value"),
        button.split('"').next().unwrap().to_owned(),
    )
}

async fn disconnect(app: &App, (ticket, id): &(String, String), headers: Pairs<'_>) -> Reply {
    let form = encode(&[("ticket", ticket), ("disconnect", id)], &[]);
    app.send("POST", APPS, headers, form).await
}

#[tokio::test]
async fn a_person_sees_each_app_and_disconnects_one() {
    let app = App::new().await;
    assert_eq!(app.sign_in.apps_url(), "https://app.example/oauth/apps");
    assert_eq!(app.get(APPS, "").await.sent("next"), APPS);
    app.get(APPS, "alice")
        .await
        .assert_says("No app is connected");

    let reader = app
        .allow(
            &app.authorize("alice", &[]).await,
            "alice",
            &[("access", "read")],
        )
        .await;
    let client = app
        .register(json!({"client_name": "<i>Evil", "redirect_uris": [CALLBACK]}))
        .await;
    tokio::time::sleep(Duration::from_millis(2)).await;
    let evil = app
        .connect("alice", &[("client_id", &client.text("client_id"))])
        .await;
    let page = app.get(APPS, "alice").await;
    for words in [
        "&#60;i&#62;Evil",
        "It may only read",
        "In your name, it may",
        "Read your tickets",
        "Just now",
        "UTC",
    ] {
        page.assert_says(words);
    }
    assert_eq!(page.header("x-frame-options"), "DENY");
    app.get(APPS, "alice@acme")
        .await
        .assert_says("No app is connected");

    for _ in 0..2 {
        let done = disconnect(&app, &first_form(&page), &[("cookie", "alice")]).await;
        let after = app.get(done.header("location"), "alice").await;
        after.assert_says("is disconnected");
        assert!(!after.body.contains("Evil"));
    }
    app.assert_ended(&evil).await;
    app.verify(&reader).await.unwrap();
}

#[tokio::test]
async fn its_form_cannot_be_forged() {
    let app = App::new().await;
    let tokens = app.connect("alice", &[]).await;
    app.connect("mallory", &[]).await;
    let own = first_form(&app.get(APPS, "alice").await);
    let mallorys = first_form(&app.get(APPS, "mallory").await);
    let guess = (own.0[..own.0.len() - 1].to_owned(), own.1.clone());
    let alice = ("cookie", "alice");
    for (form, headers) in [
        (&mallorys, &[alice][..]),
        (&guess, &[alice]),
        (&own, &[("cookie", "mallory")]),
        (&own, &[]),
        (&own, &[alice, ("origin", "https://evil.example")]),
        (&own, &[alice, ("sec-fetch-site", "same-site")]),
    ] {
        disconnect(&app, form, headers)
            .await
            .assert_stops("access_denied");
    }
    app.verify(&tokens).await.unwrap();
}

#[tokio::test]
async fn an_agent_opens_no_page_even_if_the_app_takes_it_for_its_user() {
    let app = App::with(
        base()
            .login_page("/login")
            .single_page_app()
            .user(async || "alice"),
    )
    .await;
    let token = app.connect("", &[]).await.text("access_token");
    let (consent, apps) = (app.authorize("", &[]).await, app.get(APPS, "").await);
    for scheme in ["Bearer", "dpop"] {
        let agent = [("authorization", &*format!("{scheme} {token}"))];
        for reply in [
            app.send("GET", APPS, &agent, String::new()).await,
            app.send(
                "GET",
                "/oauth/authorize?client_id=fixed",
                &agent,
                String::new(),
            )
            .await,
            app.send("POST", "/oauth/session", &agent, format!("next={APPS}"))
                .await,
            app.answer(&consent, "allow", &agent).await,
            disconnect(&app, &first_form(&apps), &agent).await,
        ] {
            assert!(
                reply.status == 403 && reply.body.contains("An agent cannot"),
                "{reply:?}"
            );
        }
    }

    let site = mcp_axum::route::App::new(app.router.clone());
    let tool = Tool::route(
        "page",
        "Reads a page.",
        &site,
        mcp_axum::route::Route::get(APPS),
    );
    let mcp = Mcp::builder("app", "1").auth(app.sign_in.verifier());
    let mcp = mcp.build(McpRouter::new().tool(tool)).unwrap();
    let reply = TestClient::new(&mcp)
        .token(&token)
        .call("page", json!({}))
        .await;
    let refusal = reply.tool_error();
    assert!(!refusal.contains("Connected apps"), "{refusal}");
}

#[tokio::test]
async fn the_app_can_restyle_or_replace_it() {
    let styled = App::with(settings().stylesheet("/own.css")).await;
    for page in [
        styled.get(APPS, "alice").await,
        styled.authorize("alice", &[]).await,
    ] {
        page.assert_says(r#"<link rel="stylesheet" href="/own.css">"#);
        assert!(page.header("content-security-policy").contains("' 'self';"));
    }

    let app = App::with(settings().apps_page(|page| {
        let (ticket, id) = (&page.apps[0].ticket, &page.apps[0].app.id);
        Html(format!(
            r#"<input value="{ticket}"><button name="disconnect" value="{id}">"#
        ))
    }))
    .await;
    let tokens = app.connect("alice", &[]).await;
    let page = app.get(APPS, "alice").await;
    assert_eq!(page.header("x-frame-options"), "DENY");
    disconnect(&app, &first_form(&page), &[("cookie", "alice")]).await;
    app.assert_ended(&tokens).await;
}

#[tokio::test]
async fn a_minted_token_is_the_users_and_can_be_disconnected() {
    let store = Watched::default();
    let (program, app) = (
        App::on(store.clone(), settings()).await,
        App::on(store, settings()).await,
    );
    let ada = User::new("ada")
        .with_tenant("acme")
        .with_scopes(["read", "admin"]);
    let token = program.sign_in.mint_token(&ada).await.unwrap();
    let verifier = app.sign_in.verifier();
    let who = verifier.verify(&token).await.unwrap();
    assert_eq!((who.subject(), who.tenant()), ("ada", Some("acme")));
    assert_eq!(who.scopes().collect::<Vec<_>>(), ["admin", "read"]);

    let named = [("client_id", who.client().unwrap())];
    app.authorize("ada@acme", &named)
        .await
        .assert_stops("not registered");
    let page = app.get(APPS, "ada@acme").await;
    page.assert_says("A developer");
    disconnect(&app, &first_form(&page), &[("cookie", "ada@acme")]).await;
    assert!(verifier.verify(&token).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_call_counts_as_a_use_and_is_noted_only_once_a_minute() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    let tokens = app.connect("alice", &[]).await;
    let writes = || store.writes.lock().unwrap().clone();
    let grant = writes()
        .into_iter()
        .rfind(|write| write.key.contains(":grant:"))
        .unwrap();
    let mut stored: Value = serde_json::from_slice(&grant.new.as_ref().unwrap().0.value).unwrap();
    stored["value"]["used_at"] = json!(stored["value"]["used_at"].as_u64().unwrap() - 600_000);
    let older = Write::put(
        &grant.key,
        grant.version(),
        stored.to_string().into(),
        Duration::MAX,
    );
    assert!(store.inner.write(&older).await.unwrap());
    app.get(APPS, "alice").await.assert_says("10 minutes ago");

    let before = writes().len();
    for _ in 0..3 {
        app.verify(&tokens).await.unwrap();
        tokio::time::sleep(Duration::from_secs(6)).await;
    }
    app.get(APPS, "alice").await.assert_says("Just now");
    assert_eq!(writes().len(), before + 1);
}
