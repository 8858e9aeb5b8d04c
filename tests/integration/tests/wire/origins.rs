//! Hosts, origins, CORS and proxies.

use http::Method;
use mcp_axum::layer::ClientAddress;
use mcp_axum::{McpRouter, Tool};
use mcp_axum_protocol::code::FORBIDDEN;
use serde_json::json;

use crate::support::{Ask, Http, OneToken, Reply, Server, TOKEN, builder, call, tools};

const APP: &str = "https://app.example";

fn to(host: &str) -> Ask {
    call("echo", json!({})).header("host", host)
}

fn from(origin: &str) -> Ask {
    call("echo", json!({})).header("origin", origin)
}

async fn protected() -> Server {
    let builder = builder().auth(OneToken("https://api.example/mcp"));
    Server::of(builder.allow_origin(APP), tools()).await
}

#[tokio::test]
async fn only_loopback_hosts_are_served_by_default() {
    let server = Server::of(builder(), tools()).await;
    for host in [
        "localhost",
        "LOCALHOST.:80",
        "127.0.0.1:1",
        "127.1.2.3",
        "[::1]:3000",
    ] {
        assert_eq!(server.send(to(host)).await.status, 200, "{host}");
    }
    for host in [
        "api.example",
        "localhost.evil.example",
        "127.0.0.1.evil.example",
        "0.0.0.0:3000",
        "[::]",
        "localhost:99999",
    ] {
        let reply = server.send(to(host)).await;
        reply.assert_error(403, FORBIDDEN, &[host, "allow_host"]);
    }
}

#[tokio::test]
async fn a_public_host_is_served_once_it_is_allowed() {
    let builder = builder()
        .anonymous()
        .allow_host("API.example")
        .allow_host("one.example:8443");
    let server = Server::of(builder, tools()).await;
    for (host, status) in [
        ("api.example", 200),
        ("Api.Example.:443", 200),
        ("sub.api.example", 403),
        ("one.example:8443", 200),
        ("one.example:8444", 403),
        ("one.example", 403),
    ] {
        assert_eq!(server.send(to(host)).await.status, status, "{host}");
    }
}

#[tokio::test]
async fn authentication_allows_the_host_of_its_resource() {
    let reply = protected().await.send(to("api.example").token(TOKEN)).await;
    assert_eq!(reply.status, 200);
}

#[tokio::test]
async fn every_host_that_a_request_names_must_be_allowed() {
    let server = Server::of(builder(), tools()).await;
    for ask in [
        to("localhost").also("host", "evil.example"),
        to("localhost").at("http://evil.example/mcp"),
        to("evil.example@localhost"),
        to("localhost").without("host"),
    ] {
        assert_eq!(
            server.send_over(Http::One, &ask).await.status,
            403,
            "{ask:?}"
        );
    }
    let mut request = to("localhost").request(Http::Two);
    request
        .headers_mut()
        .insert("host", "evil.example".parse().unwrap());
    assert_eq!(
        Reply::read(server.open(Http::Two, request).await)
            .await
            .status,
        403
    );
}

#[tokio::test]
async fn a_rebound_page_is_refused_though_it_is_same_origin() {
    let server = Server::of(builder(), tools()).await;
    let rebound = from("http://evil.example:3000")
        .header("host", "evil.example:3000")
        .header("sec-fetch-site", "same-origin");
    server
        .send(rebound)
        .await
        .assert_error(403, FORBIDDEN, &["host"]);
}

#[tokio::test]
async fn origins_are_compared_whole() {
    let builder = builder()
        .allow_origin("chrome-extension://abc")
        .allow_origin(" HTTPS://App.example:443/ ")
        .allow_origin("http://[0:0:0:0:0:0:0:1]:8080");
    let server = Server::of(builder, tools()).await;
    for origin in ["chrome-extension://abc", APP, "http://[::1]:8080"] {
        let reply = server.send(from(origin)).await;
        assert_eq!(
            (reply.status, reply.header("access-control-allow-origin")),
            (200, origin)
        );
    }
    assert_eq!(server.send(from("http://localhost:3000")).await.status, 200);
    for origin in [
        "null",
        "",
        "chrome-extension://abcd",
        "http://app.example",
        "https://app.example:8443",
        "https://app.example.evil.example",
        "https://app.example@evil.example",
        "https://app.example, https://evil.example",
        "http://localhost:3001",
    ] {
        let reply = server.send(from(origin)).await;
        reply.assert_error(403, FORBIDDEN, &[origin, "allow_origin"]);
        assert_eq!(reply.header("access-control-allow-origin"), "");
    }
    assert_eq!(
        server.send(from(APP).also("origin", "null")).await.status,
        403
    );
}

#[tokio::test]
async fn every_method_is_checked() {
    let server = protected().await;
    for method in [Method::GET, Method::DELETE, Method::OPTIONS] {
        let ask = Ask::new(method, "/mcp").header("origin", "https://evil.example");
        assert_eq!(server.send(ask).await.status, 403);
    }
}

#[tokio::test]
async fn a_preflight_needs_no_token() {
    let wanted = "authorization,content-type,mcp-method,mcp-param-region";
    let preflight = Ask::new(Method::OPTIONS, "/mcp")
        .header("origin", APP)
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", wanted);
    let reply = protected().await.send(preflight).await;
    assert_eq!(
        (reply.status, reply.header("access-control-allow-origin")),
        (200, APP)
    );
    assert_eq!(reply.header("access-control-allow-headers"), wanted);
    assert_eq!(
        reply.header("access-control-allow-methods"),
        "GET,POST,PUT,PATCH,DELETE"
    );
    assert_eq!(reply.header("access-control-max-age"), "600");
    assert_eq!(
        reply.header("vary"),
        "origin, access-control-request-headers"
    );
    assert_eq!(reply.header("access-control-allow-credentials"), "");
}

#[tokio::test]
async fn a_page_can_read_the_challenge_and_the_metadata() {
    let server = protected().await;
    let reply = server.send(from(APP)).await;
    assert_eq!(
        (reply.status, reply.header("access-control-allow-origin")),
        (401, APP)
    );
    assert!(
        reply
            .header("access-control-expose-headers")
            .contains("www-authenticate")
    );
    assert!(reply.header("vary").contains("origin"));

    let metadata = Ask::new(Method::GET, "/.well-known/oauth-protected-resource/mcp");
    let reply = server.send(metadata.header("origin", APP)).await;
    assert_eq!(
        (reply.status, reply.header("access-control-allow-origin")),
        (200, APP)
    );
}

#[tokio::test]
async fn forwarded_headers_count_only_from_a_trusted_proxy() {
    let router = || {
        let address = async |ClientAddress(address): ClientAddress| address.to_string();
        McpRouter::new().tool(Tool::new("echo", "Give the caller's address.", address))
    };
    let public = || builder().anonymous().allow_host("api.example");
    let forwarded = |host, original| {
        to(host)
            .header("x-forwarded-host", original)
            .header("x-forwarded-for", "192.0.2.1, 198.51.100.7:4000, 127.0.0.2")
    };

    let trusting = Server::of(public().trust_proxy("127.0.0.0/8"), router()).await;
    let reply = trusting.send(forwarded("backend", "api.example")).await;
    assert_eq!(reply.text(), "198.51.100.7");
    assert_eq!(
        trusting
            .send(forwarded("localhost", "evil.example"))
            .await
            .status,
        403
    );

    let wary = Server::of(public().trust_proxy("10.0.0.1"), router()).await;
    assert_eq!(
        wary.send(forwarded("backend", "api.example")).await.status,
        403
    );
    assert_eq!(
        wary.send(forwarded("localhost", "evil.example"))
            .await
            .text(),
        "127.0.0.1"
    );
}
