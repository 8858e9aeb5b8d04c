//! The protected resource metadata of RFC 9728.

use axum::Router;
use mcp_axum::{Mcp, McpBuilder};
use mcp_axum_oauth::{Issuer, OAuth};
use serde_json::{Value, json};

use crate::support::*;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

fn builder(resource: &str) -> McpBuilder {
    // Lazy, and sent no token, so the issuers are never contacted.
    let oauth = OAuth::builder(resource)
        .issuer(Issuer::new("https://one.invalid"))
        .issuer(Issuer::new("https://two.invalid/"))
        .scopes(["read"]);
    Mcp::builder("auth", "1").auth(oauth.build_lazy().unwrap())
}

async fn document(app: &Router, path: &str) -> Value {
    let reply = send(app, get(path)).await;
    assert_eq!(reply.status(), 200, "{path}");
    assert_eq!(reply.headers()["content-type"], "application/json");
    serde_json::from_str(reply.body()).unwrap()
}

/// The path of the document that the endpoint's challenge points to.
async fn pointed_to(app: &Router, endpoint: &str) -> String {
    let reply = call(app, get(endpoint), "whoami").await;
    let url = challenge(reply.headers()).split('"').nth(1).unwrap();
    url.strip_prefix("https://api.example.com")
        .unwrap()
        .to_owned()
}

#[tokio::test]
async fn issuers_are_published_exactly_as_configured_and_with_no_token() {
    let app = builder(RESOURCE).build(whoami()).unwrap().router();
    let expected = json!({
        "resource": RESOURCE,
        "authorization_servers": ["https://one.invalid", "https://two.invalid/"],
        "scopes_supported": ["read"],
        "bearer_methods_supported": ["header"],
        "dpop_signing_alg_values_supported":
            ["ES256", "ES384", "EdDSA", "PS256", "PS384", "PS512", "RS256", "RS384", "RS512"],
    });
    assert_eq!(document(&app, &format!("{WELL_KNOWN}/mcp")).await, expected);
}

#[tokio::test]
async fn the_well_known_segment_goes_between_host_and_path() {
    for (resource_path, routed_at, suffix) in [
        ("/mcp", "/mcp", "/mcp"),
        ("/mcp/", "/mcp", "/mcp"),
        ("/v1/tools", "/v1/tools", "/v1/tools"),
        ("", "/mcp", ""),
        ("/", "/", ""),
    ] {
        let resource = format!("https://api.example.com{resource_path}");
        let mcp = builder(&resource).path(routed_at).build(whoami()).unwrap();
        let app = mcp.router().merge(mcp.metadata_router());
        let path = pointed_to(&app, routed_at).await;
        assert_eq!(path, format!("{WELL_KNOWN}{suffix}"));
        assert_eq!(document(&app, &path).await["resource"], resource);
    }
}

#[tokio::test]
async fn a_nested_endpoint_points_to_a_document_that_exists() {
    let resource = "https://api.example.com/api/mcp";
    let mcp = builder(resource).build(whoami()).unwrap();
    let app = Router::new().nest("/api", mcp.router());
    let pointed = document(&app, &pointed_to(&app, "/api/mcp").await).await;
    assert_eq!(pointed["resource"], resource);

    let app = app.merge(mcp.metadata_router());
    assert_eq!(
        document(&app, &format!("{WELL_KNOWN}/api/mcp")).await,
        pointed
    );
}

#[tokio::test]
async fn two_endpoints_in_one_app_have_a_document_each() {
    let other = "https://api.example.com/admin";
    let admin = builder(other).path("/admin").build(whoami()).unwrap();
    let app = builder(RESOURCE).build(whoami()).unwrap().router();
    let app = app.merge(admin.router());
    for (path, resource) in [("/mcp", RESOURCE), ("/admin", other)] {
        let document = document(&app, &pointed_to(&app, path).await).await;
        assert_eq!(document["resource"], resource);
    }
}

#[tokio::test]
async fn an_allowed_page_can_read_the_challenge_and_the_document() {
    let origin = "https://app.example.com";
    let mcp = builder(RESOURCE).allow_origin(origin).build(whoami());
    let app = mcp.unwrap().router();

    let refusal = call(&app, get("/mcp").header("origin", origin), "whoami").await;
    let exposed = &refusal.headers()["access-control-expose-headers"];
    assert!(exposed.to_str().unwrap().contains("www-authenticate"));
    let document = send(
        &app,
        get(&format!("{WELL_KNOWN}/mcp")).header("origin", origin),
    )
    .await;
    for (reply, status) in [(refusal, 401), (document, 200)] {
        assert_eq!(reply.status(), status);
        assert_eq!(reply.headers()["access-control-allow-origin"], origin);
    }
}

#[tokio::test]
async fn a_setting_puts_the_document_at_the_root_too() {
    let plain = builder(RESOURCE).build(whoami()).unwrap().router();
    assert_eq!(send(&plain, get(WELL_KNOWN)).await.status(), 404);
    for (path, prefix) in [("/mcp", None), ("", None), ("/api/mcp", Some("/api"))] {
        let resource = format!("https://api.example.com{path}");
        let mcp = builder(&resource)
            .metadata_at_root()
            .build(whoami())
            .unwrap();
        let app = match prefix {
            Some(prefix) => Router::new().nest(prefix, mcp.router()),
            None => mcp.router(),
        };
        let app = app.merge(mcp.metadata_router());
        assert_eq!(document(&app, WELL_KNOWN).await["resource"], resource);
    }
}
