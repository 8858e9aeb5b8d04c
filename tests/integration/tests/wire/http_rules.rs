//! Methods, media types and paths, and the endpoint's place in a host app.

use axum::Router;
use axum::routing::get;
use http::{Method, StatusCode};
use mcp_axum::ReplyMode;
use mcp_axum_protocol::code::INVALID_REQUEST;
use serde_json::json;

use crate::support::{Ask, OneToken, Server, TOKEN, builder, call, tools};

fn echo() -> Ask {
    call("echo", json!({"text": "hi"}))
}

fn count() -> Ask {
    call("count", json!({})).progress(1)
}

#[tokio::test]
async fn any_accept_that_allows_both_formats_is_served() {
    let server = Server::of(builder(), tools()).await;
    assert_eq!(server.send(echo().without("accept")).await.text(), "hi");
    for accept in [
        "*/*",
        "",
        "text/event-stream,application/json",
        "Application/JSON; q=0.9 , TEXT/event-stream ;q=0.1",
        "application/*, text/*",
        "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2",
    ] {
        let quick = server.send(echo().header("accept", accept)).await;
        assert_eq!(
            (quick.text(), quick.header("content-type")),
            ("hi", "application/json")
        );
        let slow = server.send(count().header("accept", accept)).await;
        assert_eq!(
            slow.header("content-type"),
            "text/event-stream; charset=utf-8",
            "{accept}"
        );
    }
}

#[tokio::test]
async fn a_client_that_accepts_only_json_never_gets_a_stream() {
    for mode in [ReplyMode::Auto, ReplyMode::Stream] {
        let server = Server::of(builder().reply_mode(mode), tools()).await;
        for accept in [
            "application/json",
            "application/json; charset=utf-8",
            "*/*, text/event-stream;q=0",
            "application/json, text/event-stream; Q=0.000",
        ] {
            let reply = server.send(count().header("accept", accept)).await;
            assert_eq!(reply.header("content-type"), "application/json", "{accept}");
            assert_eq!((reply.text(), reply.messages.len()), ("counted", 1));
        }
    }
}

#[tokio::test]
async fn a_client_that_accepts_only_a_stream_gets_one() {
    let server = Server::of(builder(), tools()).await;
    let reply = server
        .send(echo().header("accept", "text/event-stream"))
        .await;
    assert_eq!(
        (reply.text(), reply.header("content-type")),
        ("hi", "text/event-stream; charset=utf-8")
    );
}

#[tokio::test]
async fn a_client_that_accepts_neither_is_told_so() {
    let server = Server::of(builder(), tools()).await;
    for accept in ["text/html", "*/*;q=0"] {
        let reply = server.send(echo().header("accept", accept)).await;
        reply.assert_error(406, INVALID_REQUEST, &["Accept"]);
    }
}

#[tokio::test]
async fn json_is_served_however_its_media_type_is_written() {
    let server = Server::of(builder(), tools()).await;
    for media in [
        "application/json; charset=utf-8",
        "application/json;charset=UTF-8",
        "Application/JSON ; Charset=\"utf-8\"",
        "application/json; charset=UTF8",
        "application/json;",
    ] {
        let reply = server.send(echo().header("content-type", media)).await;
        assert_eq!(reply.status, 200, "{media}");
    }
}

#[tokio::test]
async fn other_media_types_and_encodings_get_415() {
    let server = Server::of(builder(), tools()).await;
    let typed = |media| echo().header("content-type", media);
    for (ask, cause) in [
        (typed("text/plain"), "Content-Type"),
        (typed("text/plain; application/json"), "Content-Type"),
        (typed("application/json-seq"), "Content-Type"),
        (typed("application/x-www-form-urlencoded"), "Content-Type"),
        (typed("application/json; charset=utf-16"), "UTF-8"),
        (echo().without("content-type"), "Content-Type"),
        (
            echo().header("content-encoding", "gzip"),
            "Content-Encoding",
        ),
    ] {
        server
            .send(ask)
            .await
            .assert_error(415, INVALID_REQUEST, &[cause]);
    }
}

#[tokio::test]
async fn only_post_is_allowed() {
    let server = Server::of(builder(), tools()).await;
    for method in [
        Method::GET,
        Method::HEAD,
        Method::DELETE,
        Method::PUT,
        Method::OPTIONS,
    ] {
        for path in ["/mcp", "/mcp/"] {
            let reply = server.send(Ask::new(method.clone(), path)).await;
            assert_eq!(
                (reply.status, reply.header("allow")),
                (405, "POST"),
                "{method}"
            );
        }
    }
}

#[tokio::test]
async fn the_path_is_served_with_a_slash_or_a_query_but_has_no_subpaths() {
    let server = Server::of(builder(), tools()).await;
    for path in ["/mcp/", "/mcp?client=x"] {
        assert_eq!(server.send(echo().at(path)).await.text(), "hi");
    }
    for path in ["/mcp/x", "/mcpx", "/"] {
        assert_eq!(server.send(echo().at(path)).await.status, 404, "{path}");
    }
}

#[tokio::test]
async fn the_path_can_be_set() {
    for (setting, path) in [("/", "/"), ("v1/agents/", "/v1/agents")] {
        let server = Server::of(builder().path(setting), tools()).await;
        assert_eq!(server.send(echo().at(path)).await.text(), "hi");
        assert_eq!(server.send(echo()).await.status, 404);
    }
}

#[tokio::test]
async fn a_nested_endpoint_hands_out_urls_that_work() {
    let resource = "https://h.example/api/mcp";
    let mcp = builder().auth(OneToken(resource)).build(tools()).unwrap();
    let app = Router::new()
        .nest("/api", mcp.router())
        .merge(mcp.metadata_router());
    let server = Server::start(app).await;
    for path in ["/api/mcp", "/api/mcp/"] {
        assert_eq!(server.send(echo().at(path).token(TOKEN)).await.text(), "hi");
    }

    let refused = server.send(echo().at("/api/mcp")).await;
    let challenge = refused.header("www-authenticate");
    let (_, rest) = challenge
        .split_once(r#"resource_metadata="https://h.example"#)
        .unwrap();
    let (announced, _) = rest.split_once('"').unwrap();
    for path in [announced, "/.well-known/oauth-protected-resource/api/mcp"] {
        let document = server
            .send(Ask::new(Method::GET, path).header("host", "h.example"))
            .await;
        assert_eq!(document.last()["resource"], resource, "{path}");
    }
}

#[tokio::test]
async fn the_host_apps_routes_and_fallback_are_untouched() {
    let mcp = builder()
        .auth(OneToken("https://h.example/mcp"))
        .build(tools())
        .unwrap();
    let own = || {
        Router::new()
            .route("/health", get(async || "ok"))
            .fallback(async || (StatusCode::NOT_FOUND, "the app's own"))
    };
    for app in [own().merge(mcp.router()), mcp.router().merge(own())] {
        let server = Server::start(app).await;
        for (path, status, body) in [
            ("/health", 200, "ok"),
            ("/nowhere", 404, "the app's own"),
            ("/mcp/below", 404, "the app's own"),
            ("/.well-known/security.txt", 404, "the app's own"),
        ] {
            let ask = Ask::new(Method::GET, path)
                .header("host", "other.example")
                .header("origin", "https://stranger.example");
            let reply = server.send(ask).await;
            assert_eq!((reply.status, &*reply.body), (status, body), "{path}");
        }
    }
}
