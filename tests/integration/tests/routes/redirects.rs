//! A redirect after a form is a success, and one to a login page is not.

use axum::Router;
use axum::http::StatusCode;
use mcp_axum::route::{App, Route};
use mcp_axum::testing::TestReply;
use serde_json::json;

use crate::support::*;

fn redirecting(status: StatusCode, target: &'static str) -> App {
    App::new(Router::new().fallback(async move || (status, [("location", target)])))
}

async fn reply(app: App, route: Route) -> TestReply {
    client(app, route).call("t", json!({})).await
}

#[tokio::test]
async fn a_303_after_a_write_is_a_success() {
    for target in [
        "/tickets/1",
        "/tickets",
        "/",
        "1?created=true#comments",
        "/tickets/login-is-broken",
        "/authors/1",
        "/sessions/12",
        "https://localhost/tickets?page=2",
    ] {
        for route in [Route::post("/tickets"), Route::delete("/tickets")] {
            let text = reply(redirecting(StatusCode::SEE_OTHER, target), route)
                .await
                .text();
            assert!(text.starts_with("Done.") && text.contains(target), "{text}");
        }
    }
}

#[tokio::test]
async fn a_303_to_a_login_page_is_never_a_success() {
    for target in [
        "/login",
        "/en/Users/Sign_In/",
        "/wp-login.php",
        "/session/new",
        "/auth/github",
        "/#/signin",
        "https://login.example.com/",
        "https://example.com/o/v2?client_id=1&redirect_uri=x",
        "/gate?back=%2Ftickets",
        "/gate?u=http%253A%252F%252Flocalhost%252Ftickets%253Fa%253D1",
        "/?returnUrl=/home",
        "/tickets/new?error=title",
    ] {
        let route = || Route::post("/tickets");
        for route in [route(), route().redirects_when_done()] {
            let error = reply(redirecting(StatusCode::SEE_OTHER, target), route)
                .await
                .tool_error();
            assert!(error.contains(target), "{error}");
        }
    }
}

#[tokio::test]
async fn a_302_after_a_write_may_have_done_the_work() {
    let app = redirecting(StatusCode::FOUND, "/tickets/1");
    let unclear = reply(app.clone(), Route::post("/tickets")).await;
    assert_eq!(
        unclear.result()["_meta"]["mcp-axum/retry"]["outcome"],
        "unknown"
    );
    let declared = reply(app, Route::post("/tickets").redirects_when_done()).await;
    assert!(declared.text().starts_with("Done."));
}

#[tokio::test]
async fn the_app_can_name_a_login_page_that_looks_like_any_other() {
    let app = redirecting(StatusCode::SEE_OTHER, "/welcome/?lang=en").login_page("/welcome");
    assert!(
        reply(app, Route::post("/tickets"))
            .await
            .tool_error()
            .contains("/welcome")
    );
}
