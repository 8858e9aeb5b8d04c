use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Request, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Router};
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpBuilder, McpRouter, Principal, Tool};
use mcp_axum_legacy::Legacy;
use serde_json::json;
use tower::ServiceExt;

fn build(builder: McpBuilder) -> Mcp {
    let whoami = async |who: Principal| {
        format!(
            "{} {} {}",
            who.issuer(),
            who.subject(),
            who.tenant().unwrap_or("-")
        )
    };
    let tools = McpRouter::new()
        .tool(Tool::new("whoami", "", whoami))
        .tool(Tool::new("keep", "", whoami).idempotent());
    builder.store(MemoryStore::new()).build(tools).unwrap()
}

async fn by_key(headers: HeaderMap) -> Result<Option<Principal>, Response> {
    let key = headers.get("x-api-key").or(headers.get("authorization"));
    Err(match key.map(|key| key.to_str().unwrap()) {
        None | Some("Bearer ann" | "Bearer bad") => return Ok(None),
        Some("expired") => Redirect::to("/login").into_response(),
        Some("banned") => (StatusCode::FORBIDDEN, "banned").into_response(),
        Some("broken") => (StatusCode::INTERNAL_SERVER_ERROR, "password").into_response(),
        Some(name) => return Ok(Some(Principal::builder("app", name).build())),
    })
}

#[tokio::test]
async fn the_login_names_the_caller_or_turns_it_away() {
    let client = TestClient::new(&build(
        Mcp::builder("tests", "1")
            .login(by_key)
            .allow_host("example.com"),
    ));
    let with = async |key| {
        client
            .clone()
            .header("x-api-key", key)
            .call("whoami", json!({}))
            .await
    };
    assert_eq!(with("ann").await.text(), "app ann -");
    assert_eq!(client.request("tools/list", json!({})).await.status(), 401);
    for (key, status) in [("expired", 401), ("banned", 403), ("broken", 500)] {
        let reply = with(key).await;
        assert_eq!(reply.status(), status);
        assert!(!reply.message().to_string().contains("password"));
    }
}

#[tokio::test]
async fn a_tenant_from_the_path_keeps_its_replays_to_itself() {
    let login = async |State(issuer): State<&'static str>,
                       Path(tenant): Path<String>,
                       Extension(user): Extension<&'static str>| {
        Principal::builder(issuer, user).tenant(tenant).build()
    };
    let mcp = build(Mcp::builder("tests", "1").login_with_state("app", login));
    let app = Router::new()
        .nest("/{tenant}", mcp.router())
        .layer(Extension("ann"));
    for (tenant, is_replay) in [("a", false), ("b", false), ("a", true)] {
        let client = TestClient::new(&mcp)
            .through(app.clone())
            .path(format!("/{tenant}/mcp"));
        let reply = client.call("keep", json!({"idempotency_key": "k"})).await;
        assert_eq!(
            (reply.text(), reply.is_replay()),
            (format!("app ann {tenant}"), is_replay)
        );
    }
}

#[tokio::test]
async fn the_login_holds_for_older_revisions() {
    let app: Router = build(
        Mcp::builder("tests", "1")
            .login(by_key)
            .legacy(Legacy::v2025()),
    )
    .router();
    let post = async |headers: &[(&str, &str)], method: &str| {
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "name": "whoami"});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = Request::post("/mcp")
            .header("host", "localhost")
            .header("content-type", "application/json");
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        app.clone()
            .oneshot(request.body(Body::from(body.to_string())).unwrap())
            .await
            .unwrap()
    };
    assert_eq!(post(&[], "initialize").await.status(), 401);
    let started = post(&[("x-api-key", "ann")], "initialize").await;
    let session = (
        "mcp-session-id",
        started.headers()["mcp-session-id"].to_str().unwrap(),
    );
    assert_eq!(
        post(&[("x-api-key", "bob"), session], "tools/call")
            .await
            .status(),
        404
    );
    let reply = post(&[("x-api-key", "ann"), session], "tools/call").await;
    let body = axum::body::to_bytes(reply.into_body(), 4096).await.unwrap();
    assert!(str::from_utf8(&body).unwrap().contains("app ann -"));
}

#[tokio::test]
async fn beside_tokens_a_request_has_one_identity() {
    struct Tokens;

    impl Verifier for Tokens {
        async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
            let known = (token == "ann").then(|| Principal::builder("oauth", token).build());
            known.ok_or_else(|| VerifyError::invalid("unknown"))
        }
    }

    let client = TestClient::new(&build(
        Mcp::builder("tests", "1").login(by_key).auth(Tokens),
    ));
    let ask = async |client: TestClient| client.call("whoami", json!({})).await;
    let ann = client.clone().token("ann");
    assert_eq!(ask(ann.clone()).await.text(), "oauth ann -");
    assert_eq!(
        ask(ann.clone().header("x-api-key", "ann")).await.text(),
        "oauth ann -"
    );
    assert_eq!(
        ask(ann.clone().header("x-api-key", "expired")).await.text(),
        "oauth ann -"
    );
    assert_eq!(ask(ann.header("x-api-key", "bob")).await.status(), 400);
    assert_eq!(
        ask(client.clone().header("x-api-key", "bob")).await.text(),
        "app bob -"
    );
    assert_eq!(
        ask(client.clone().token("own")).await.text(),
        "app Bearer own -"
    );
    assert_eq!(ask(client.clone().token("bad")).await.status(), 401);
    assert_eq!(ask(client).await.headers()["www-authenticate"], "Bearer");
}
