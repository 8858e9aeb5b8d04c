//! Who gets in.

use axum::http::HeaderMap;
use mcp_axum::route::{App, Route};
use mcp_axum::{McpRouter, Principal, Tool};
use mcp_axum_console::{Layout, Operator};

use crate::support::*;

#[tokio::test]
async fn the_check_guards_every_page() {
    let shop = Shop::new();
    for page in PAGES {
        let query = format!("?page={page}");
        let stranger = shop.send(&query, &[], None).await;
        let login = format!("/login?next=%2Fops%2Fconsole%3Fpage%3D{page}");
        assert_eq!(stranger.headers["location"], login);
        for nobody in ["customer", "", "ada/", "/acme"] {
            let refused = shop.get(nobody, &query).await;
            assert_eq!(refused.status, 403, "{nobody}");
            assert_eq!(attribute(&refused.text, "<a href="), login);
        }
        assert_eq!(shop.get("broken", &query).await.status, 502);

        let opened = shop.get("ada", &query).await;
        assert_eq!(opened.status, 200);
        assert_eq!(opened.headers["cache-control"], "no-store");
        assert_eq!(opened.headers["x-frame-options"], "DENY");
    }
    assert_eq!(shop.get("ada", "?page=other").await.status, 404);
}

#[tokio::test]
async fn a_token_opens_nothing_even_beside_an_operators_cookie() {
    let shop = Shop::new();
    for (authorization, status) in [
        ("Bearer opaque", 403),
        ("DPoP a.b.c", 403),
        ("Basic YTpi", 200),
    ] {
        let headers = [("cookie", "ada"), ("authorization", authorization)];
        assert_eq!(shop.send("", &headers, None).await.status, status);
    }
}

#[tokio::test]
async fn a_route_tool_cannot_open_it_with_an_operators_cookie() {
    let app = App::new(Shop::new().app).pass_header("cookie");
    let tool = Tool::route("peek", "Open the console.", &app, Route::get(PATH));
    let shop = Shop::with(builder(&Flaky::default()), McpRouter::new().tool(tool));
    let agent = shop.agent("ada", "acme", "cli").header("cookie", "ada");
    let refusal = agent.call("peek", json!({})).await.tool_error();
    assert!(refusal.contains("An agent cannot use it"), "{refusal}");
}

#[tokio::test]
async fn a_tenants_name_that_two_issuers_can_share_opens_nothing() {
    let login = async |_: HeaderMap| None::<Principal>;
    let shop = Shop::with(builder(&Flaky::default()).login(login), tools());
    let refused = shop.get("ada/acme", "?page=log").await;
    assert_eq!(refused.status, 500);
    assert!(refused.text.contains("cannot be limited to your tenant"));
}

#[tokio::test]
async fn pages_and_refusals_have_the_apps_own_layout() {
    let shop = Shop::new().opened_by(Operator::new("ada"), |console| {
        console.layout(Layout::new("Back office", Some("/own.css".to_owned())))
    });
    let token = [("authorization", "Bearer opaque")];
    for (headers, status) in [(&token[..0], 200), (&token[..], 403)] {
        let Seen {
            status: seen, text, ..
        } = shop.send("", headers, None).await;
        assert_eq!(seen, status);
        assert!(text.contains("· Back office</title>"), "{text}");
        assert_eq!(attribute(&text, r#"rel="stylesheet" href="#), "/own.css");
    }
}
