//! The consent page and its form.

use axum::response::Html;
use serde_json::json;

use crate::support::*;

const ALICE: (&str, &str) = ("cookie", "alice");

#[tokio::test]
async fn the_page_says_who_asks_for_what() {
    let app = App::with(settings().name("Helpdesk")).await;
    let page = app
        .authorize("alice@acme", &[("scope", "read write")])
        .await
        .ok();
    for words in [
        "Fixed",
        "Helpdesk",
        "client.example",
        "alice",
        "acme",
        "Read your tickets",
        "Change your tickets",
    ] {
        assert!(page.body.contains(words), "{words}");
    }
    assert!(!page.body.contains("Manage your team") && !page.body.contains("<script"));
    assert_eq!(page.body.matches("<form").count(), 1);

    let page = app.authorize("guest", &[("scope", "read admin")]).await;
    let (_, withheld) = page.body.split_once("cannot allow").unwrap();
    assert!(withheld.contains("Manage your team") && !withheld.contains("Read your"));
}

#[tokio::test]
async fn a_clients_words_stay_text() {
    let app = App::new().await;
    let name = format!("<script>alert(1)</script>\u{202e}\n\"x{}", "y".repeat(5000));
    let uris = [
        "claude://claude.ai/cb",
        "https://аpp.example/cb",
        "https://xn--pp-6kc.example/cb",
    ];
    let client = app
        .register(json!({"client_name": name, "redirect_uris": uris}))
        .await;
    let id = client.text("client_id");
    let page = app
        .authorize(
            "<b>",
            &[
                ("client_id", &id),
                ("redirect_uri", uris[0]),
                ("state", "\"><i>"),
            ],
        )
        .await;
    assert!(
        page.body
            .contains("&#60;script&#62;alert(1)&#60;/script&#62; &#34;xyyy"),
        "{}",
        page.body
    );
    for markup in [
        "<script",
        "<b>",
        "<i>",
        "\u{202e}",
        "claude.ai",
        &"y".repeat(81),
    ] {
        assert!(!page.body.contains(markup), "{markup}");
    }
    assert!(page.body.contains("A program on this device (claude://)"));
    assert_eq!(client.json()["redirect_uris"], json!([uris[0], uris[2]]));
}

#[tokio::test]
async fn no_page_can_be_framed_or_leak_its_address() {
    let own = settings().consent_page(|consent| {
        let page = format!(
            r#"<form action="{}"><input value="{}">"#,
            consent.action, consent.ticket
        );
        ([("content-security-policy", "img-src 'self'")], Html(page))
    });
    let (standard, own) = (App::new().await, App::with(own).await);
    for page in [
        standard.authorize("alice", &[]).await,
        standard.authorize("alice", &[("client_id", "")]).await,
        own.authorize("alice", &[]).await,
    ] {
        let mut policies = page.headers.get_all("content-security-policy").iter();
        assert!(policies.any(|policy| policy.to_str().unwrap().contains("frame-ancestors 'none'")));
        assert_eq!(page.header("x-frame-options"), "DENY");
        assert_eq!(page.header("referrer-policy"), "same-origin");
        assert_eq!(page.header("cache-control"), "no-store");
    }
    own.connect("alice", &[]).await;
    let page = standard.authorize("alice", &[]).await;
    assert!(
        page.header("content-security-policy")
            .starts_with("default-src 'none';")
    );
}

#[tokio::test]
async fn the_form_cannot_be_forged() {
    let app = App::new().await;
    let (page, mallorys) = (
        app.authorize("alice", &[]).await,
        app.authorize("mallory", &[]).await,
    );
    app.answer(&mallorys, "allow", &[ALICE])
        .await
        .assert_stops("no longer logged in");
    for cookie in ["", "mallory", "alice@acme"] {
        app.answer(&page, "allow", &[("cookie", cookie)])
            .await
            .assert_stops("no longer logged in");
    }
    for header in [
        ("origin", "https://evil.example"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        app.answer(&page, "allow", &[ALICE, header])
            .await
            .assert_stops("another site");
    }
    let ticket = page.attribute("value");
    for guess in ["", "é.1.a", &ticket[..ticket.len() - 1]] {
        let form = encode(&[("ticket", guess), ("decision", "allow")], &[]);
        app.send("POST", "/oauth/consent", &[ALICE], form)
            .await
            .assert_stops("invalid_request");
    }
    assert_eq!(
        app.redeem(&ticket, &[]).await.text("error"),
        "invalid_grant"
    );

    let more = [
        ("scope", "admin"),
        ("scope", "read"),
        ("redirect_uri", "https://evil.example"),
    ];
    let form = encode(&[("ticket", &ticket), ("decision", "allow")], &more);
    let reply = app
        .send("POST", "/oauth/consent", &[ALICE, ("origin", ORIGIN)], form)
        .await;
    assert!(reply.header("location").starts_with(CALLBACK));
    assert_eq!(
        app.redeem(&reply.sent("code"), &[]).await.text("scope"),
        "read"
    );
}

#[tokio::test]
async fn a_scope_can_be_unticked_and_is_not_brought_back() {
    let app = App::new().await;
    let asked = [("scope", "read write admin")];
    app.connect("alice", &asked).await;
    let ticked = [("scopes", "ticked"), ("scope", "read"), ("scope", "admin")];
    let tokens = app
        .allow(&app.authorize("alice", &asked).await, "alice", &ticked)
        .await;
    assert_eq!(tokens.text("scope"), "read admin");
    assert_eq!(
        app.scopes(&app.refresh(&tokens, &asked).await).await,
        "admin read"
    );
    assert_eq!(
        app.scopes(&app.connect("alice", &[]).await).await,
        "admin read"
    );

    let none = app
        .allow(&app.authorize("bob", &[]).await, "bob", &ticked[..1])
        .await;
    assert_eq!(none.text("scope"), "");
}

#[tokio::test]
async fn not_you_leads_through_the_logout_and_back() {
    assert!(
        !App::new()
            .await
            .authorize("alice", &[])
            .await
            .body
            .contains("Not you?")
    );
    let app = App::with(settings().logout_page("/logout")).await;
    let link = app.authorize("alice", &[]).await.attribute("href");
    assert!(link.starts_with("/logout?next="));
    let login = app.get(&query(&link)["next"], "").await;
    let page = app.get(&login.sent("next"), "bob").await;
    let tokens = app.allow(&page, "bob", &[]).await;
    assert_eq!(app.verify(&tokens).await.unwrap().subject(), "bob");
}
