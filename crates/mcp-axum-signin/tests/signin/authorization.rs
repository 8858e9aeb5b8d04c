//! The authorization request: where a reply may go, and what is refused.

use axum::response::{IntoResponse, Redirect};
use http::{HeaderMap, StatusCode};
use mcp_axum_signin::Client;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_metadata_is_at_the_root_and_open_to_any_page() {
    let app = App::with(
        settings()
            .resource("https://app.example/api/mcp")
            .path("/connect/"),
    )
    .await;
    let from_page = [("origin", "https://page.example")];
    let path = "/.well-known/oauth-authorization-server";
    let reply = app.send("GET", path, &from_page, String::new()).await;
    assert_eq!(reply.header("access-control-allow-origin"), "*");
    let metadata = reply.json();
    assert_eq!(metadata["issuer"], ORIGIN);
    assert_eq!(
        metadata["token_endpoint"],
        "https://app.example/connect/token"
    );
    assert_eq!(
        metadata["code_challenge_methods_supported"],
        json!(["S256"])
    );
    assert_eq!(
        metadata["scopes_supported"],
        json!(["read", "write", "admin"])
    );

    let preflight = [from_page[0], ("access-control-request-method", "POST")];
    for (path, is_open) in [
        ("/connect/token", true),
        ("/connect/authorize", false),
        ("/connect/consent", false),
    ] {
        let reply = app.send("OPTIONS", path, &preflight, String::new()).await;
        assert_eq!(
            reply.headers.contains_key("access-control-allow-origin"),
            is_open,
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_stranger_goes_to_the_login_page_and_back() {
    let app = App::new().await;
    let reply = app.authorize("", &[]).await;
    assert!(
        reply
            .header("location")
            .starts_with("/login?next=%2Foauth%2Fauthorize%3F")
    );
    assert!(
        app.get(&reply.sent("next"), "alice")
            .await
            .ok()
            .body
            .contains("alice")
    );

    let elsewhere = settings()
        .login_page("https://id.example/in?a=1")
        .return_parameter("to");
    let reply = App::with(elsewhere).await.authorize("", &[]).await;
    assert_eq!(reply.sent("a"), "1");
    assert!(
        reply
            .sent("to")
            .starts_with("https://app.example/oauth/authorize?")
    );
}

#[tokio::test]
async fn a_401_or_a_redirect_from_the_app_means_not_logged_in() {
    let app = App::with(
        base()
            .login_page("/login")
            .user(
                async |headers: HeaderMap| match headers["cookie"].to_str().unwrap() {
                    "alice" => Ok(7),
                    "moved" => Err(Redirect::to("/elsewhere").into_response()),
                    status => Err(status.parse::<StatusCode>().unwrap().into_response()),
                },
            ),
    )
    .await;
    for cookie in ["401", "moved"] {
        assert!(
            app.authorize(cookie, &[])
                .await
                .header("location")
                .starts_with("/login?")
        );
    }
    assert_eq!(app.authorize("500", &[]).await.status, 500);
    assert_eq!(
        app.verify(&app.connect("alice", &[]).await)
            .await
            .unwrap()
            .subject(),
        "7"
    );
}

#[tokio::test]
async fn an_unregistered_redirect_gets_a_page_and_no_redirect() {
    let uris = [
        CALLBACK,
        "http://127.0.0.1:1234/cb",
        "http://localhost/cb?a=1",
        "http://[::1]/cb",
    ];
    let app = App::with(settings().client(Client::new("app", "App", uris))).await;
    let wrong = "https://client.example/cb/ https://client.example/CB https://CLIENT.example/cb \
        https://client.example:443/cb https://client.example:8/cb https://client.example/cb?a=1 \
        https://client.example/cb#a https://client.example/a/../cb http://client.example/cb \
        https://client.example.evil.example/cb https://client.example@evil.example/cb \
        http://127.0.0.1:1234/cb/ http://127.0.0.2:1234/cb http://localhost:1234/cb \
        https://127.0.0.1:1234/cb http://127.0.0.1:1@evil.example/cb http://127.0.0.1.evil.example/cb \
        http://127.0.0.1:99999/cb http://127.0.0.1:+1/cb http://127.0.0.11/cb http://localhost:9/cb?a=2";
    for uri in wrong.split_whitespace().chain([""]) {
        for user in ["alice", ""] {
            let page = app
                .authorize(user, &[("client_id", "app"), ("redirect_uri", uri)])
                .await;
            page.assert_stops("has not registered");
            assert!(page.status == 400 && !page.body.contains("href"), "{uri}");
        }
    }
    app.authorize("alice", &[("client_id", "unknown")])
        .await
        .assert_stops("not registered");

    for uri in [
        "http://127.0.0.1:9/cb",
        "http://127.0.0.1/cb",
        "http://localhost:9/cb?a=1",
        "http://[::1]:9/cb",
    ] {
        let page = app
            .authorize("alice", &[("client_id", "app"), ("redirect_uri", uri)])
            .await;
        let reply = app.answer(&page, "allow", &[("cookie", "alice")]).await;
        assert!(reply.header("location").starts_with(uri) && !reply.sent("code").is_empty());
    }
    app.connect("alice", &[("redirect_uri", "")]).await;
}

#[tokio::test]
async fn only_the_code_grant_with_s256_is_served() {
    let app = App::new().await;
    for (changes, error) in [
        (&[("code_challenge", "")][..], "invalid_request"),
        (&[("code_challenge", "short")], "invalid_request"),
        (&[("code_challenge_method", "")], "invalid_request"),
        (&[("code_challenge_method", "plain")], "invalid_request"),
        (&[("scope", "read"), ("scope", "write")], "invalid_request"),
        (&[("response_mode", "web_message")], "invalid_request"),
        (&[("response_type", "token")], "unsupported_response_type"),
        (
            &[("response_type", "code token")],
            "unsupported_response_type",
        ),
    ] {
        let reply = app.authorize("alice", changes).await;
        assert_eq!(
            [reply.sent("error"), reply.sent("state"), reply.sent("iss")],
            [error, "a b&c", ORIGIN]
        );
    }
    for grant in ["password", "client_credentials"] {
        let reply = app
            .post(
                "/oauth/token",
                &[("grant_type", grant), ("client_id", "fixed")],
            )
            .await;
        assert_eq!(reply.error(), (400, "unsupported_grant_type".into()));
    }
}

#[tokio::test]
async fn an_error_does_not_send_the_browser_to_a_strangers_site() {
    let app = App::new().await;
    let id = app
        .register(json!({"redirect_uris": [CALLBACK]}))
        .await
        .text("client_id");
    let broken = [("client_id", &*id), ("response_type", "token")];
    for user in ["", "alice"] {
        let page = app.authorize(user, &broken).await;
        page.assert_stops("Go back to client.example");
        assert_eq!(
            query(&page.attribute("href"))["error"],
            "unsupported_response_type"
        );
    }
    let silent = app
        .authorize("alice", &[("client_id", &id), ("prompt", "none")])
        .await;
    assert!(silent.ok().body.contains("<form"));

    app.connect("alice", &[("client_id", &id)]).await;
    assert_eq!(
        app.authorize("alice", &broken).await.sent("error"),
        "unsupported_response_type"
    );
}

#[tokio::test]
async fn the_reply_is_a_303_with_the_state_and_the_issuer() {
    let app = App::new().await;
    for (decision, result) in [("allow", "code"), ("deny", "error")] {
        let page = app.authorize("alice", &[]).await;
        let reply = app.answer(&page, decision, &[("cookie", "alice")]).await;
        assert!(
            reply
                .header("location")
                .starts_with(&format!("{CALLBACK}?{result}="))
        );
        assert_eq!([reply.sent("state"), reply.sent("iss")], ["a b&c", ORIGIN]);
    }
}

#[tokio::test]
async fn a_token_is_only_for_this_resource() {
    let app = App::new().await;
    for same in [
        "",
        "https://app.example/mcp",
        "https://app.example/mcp/",
        "HTTPS://App.Example:443/mcp",
    ] {
        let who = app
            .verify(&app.connect("alice", &[("resource", same)]).await)
            .await
            .unwrap();
        assert_eq!(
            who.claims::<serde_json::Value>().unwrap()["aud"],
            "https://app.example/mcp"
        );
    }
    let (code, tokens) = (
        app.code("alice", &[]).await,
        app.connect("alice", &[]).await,
    );
    for other in [
        "https://evil.example/mcp",
        "https://app.example/MCP",
        "https://app.example/mcp#a",
        "mcp",
    ] {
        let both = [("resource", "https://app.example/mcp"), ("resource", other)];
        assert_eq!(
            app.authorize("alice", &both).await.sent("error"),
            "invalid_target"
        );
        assert_eq!(
            app.redeem(&code, &both).await.text("error"),
            "invalid_target"
        );
        assert_eq!(
            app.refresh(&tokens, &both).await.text("error"),
            "invalid_target"
        );
    }
}

#[tokio::test]
async fn scopes_have_defaults_and_a_step_up_keeps_earlier_ones() {
    let app = App::new().await;
    for (user, client, asked, granted) in [
        ("alice", "fixed", "", "read"),
        ("bob", "fixed", "openid offline_access", "read"),
        (
            "alice",
            "fixed",
            " write  write offline_access",
            "read write",
        ),
        ("alice", "fixed", "admin", "admin read write"),
        ("alice", "other", "write", "write"),
        ("alice@acme", "fixed", "write", "write"),
        ("guest", "fixed", "read admin", "read"),
    ] {
        let tokens = app
            .connect(user, &[("client_id", client), ("scope", asked)])
            .await;
        assert_eq!(app.scopes(&tokens).await, granted, "{user} {asked}");
    }
    let none = app
        .connect("guest", &[("client_id", "other"), ("scope", "admin")])
        .await;
    assert_eq!(none.text("scope"), "");

    let app = App::with(settings().implies("write", ["read"])).await;
    assert_eq!(
        app.scopes(&app.connect("alice", &[("scope", "write")]).await)
            .await,
        "read write"
    );
}

#[tokio::test]
async fn no_header_changes_the_servers_urls() {
    let (app, path) = (App::new().await, "/.well-known/oauth-authorization-server");
    let headers = [
        ("host", "evil.example"),
        ("x-forwarded-host", "evil.example"),
        ("x-forwarded-proto", "http"),
        ("forwarded", "host=evil.example"),
    ];
    let reply = app.send("GET", path, &headers, String::new()).await;
    assert_eq!(reply.ok().body, app.get(path, "").await.body);
}

#[tokio::test]
async fn a_redirect_uri_cannot_bring_its_own_issuer() {
    let (app, host) = (App::new().await, Host::start().await);
    let queries = "iss=https://evil.example a=1&%69ss=x a=1;iss=x ISS=x code=x state=x error=x";
    for (number, preset) in queries.split(' ').enumerate() {
        let uri = format!("{CALLBACK}?{preset}");
        let metadata = json!({"redirect_uris": [uri]});
        let reply = app.register(metadata.clone()).await;
        assert_eq!(reply.error(), (400, "invalid_redirect_uri".into()), "{uri}");

        let id = host.publish(&format!("/{number}"), metadata);
        app.authorize("alice", &[("client_id", &id), ("redirect_uri", &uri)])
            .await
            .assert_stops("has not registered");
    }
    let harmless = json!({"redirect_uris": [format!("{CALLBACK}?issue=state")]});
    app.register(harmless).await.ok();
}

#[tokio::test]
async fn a_browser_from_another_site_is_asked_again_for_its_strict_cookies() {
    let app = App::new().await;
    let login = app.authorize("", &[]).await;
    let request = login.sent("next");
    let from_outside = async |uri: &str, cookie| {
        let headers = [("sec-fetch-site", "cross-site"), ("cookie", cookie)];
        app.send("GET", uri, &headers, String::new()).await
    };
    assert!(from_outside(&request, "alice").await.body.contains("<form"));

    let page = from_outside(&request, "").await.ok();
    let again = page.attribute("href");
    assert!(again.starts_with(&request) && page.body.contains("http-equiv=\"refresh\""));
    assert!(app.get(&again, "alice").await.body.contains("<form"));
    assert_eq!(from_outside(&again, "").await.sent("next"), request);
}

#[tokio::test]
async fn a_query_names_no_other_resource() {
    let app = App::new().await;
    for query in ["?utm_source=plugin", "/?read_only=true&toolsets=a,b", "?"] {
        let resource = [("resource", &*format!("{ORIGIN}/mcp{query}"))];
        let tokens = app.connect("alice", &resource).await;
        app.verify(&app.refresh(&tokens, &resource).await)
            .await
            .unwrap();
    }
    let other = [("resource", "https://app.example/?/mcp")];
    assert_eq!(
        app.authorize("alice", &other).await.sent("error"),
        "invalid_target"
    );
}
