//! The helpdesk through its whole router, by REST and by MCP.

use std::fs;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::header::{CONTENT_TYPE, LOCATION, SET_COOKIE};
use axum::http::{Request, StatusCode};
use axum::response::Response;
use helpdesk::desk::{self, SampleUser};
use mcp_axum::Mcp;
use mcp_axum::testing::TestClient;
use serde_json::{Value, json};
use tempfile::TempDir;
use tower::ServiceExt;

struct Desk {
    app: Router,
    mcp: Mcp,
    users: Vec<SampleUser>,
    _folder: TempDir,
}

impl Desk {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let db = desk::open_database(&folder.path().join("db"))
            .await
            .unwrap();
        let (app, mcp) = helpdesk::app(db.clone(), "http://localhost").await.unwrap();
        Self {
            users: desk::seed(&db).await.unwrap(),
            app,
            mcp,
            _folder: folder,
        }
    }

    fn user(&self, name: &str) -> &SampleUser {
        self.users.iter().find(|user| user.name == name).unwrap()
    }

    fn stranger(&self) -> TestClient {
        TestClient::new(&self.mcp).through(self.app.clone())
    }

    fn client(&self, name: &str) -> TestClient {
        self.stranger()
            .header("x-api-key", &self.user(name).api_key)
    }

    async fn rest(&self, name: &str, method: &str, path: &str) -> (StatusCode, String) {
        let request = Request::builder().method(method).uri(path);
        let request = request.header("x-api-key", &self.user(name).api_key);
        let Ok(response) = self
            .app
            .clone()
            .oneshot(request.body(Body::empty()).unwrap())
            .await;
        let status = response.status();
        let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
        (status, String::from_utf8(body.into()).unwrap())
    }

    async fn log_in(&self, query: &str, password: &str) -> Response {
        let request = Request::post(format!("/login{query}"))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(format!("name=agent&password={password}"));
        self.app.clone().oneshot(request.unwrap()).await.unwrap()
    }
}

#[tokio::test]
async fn the_middleware_refuses_through_mcp_what_it_refuses_through_rest() {
    let desk = Desk::new().await;
    for (user, tool, arguments, method, path) in [
        (
            "agent",
            "delete_ticket",
            json!({"id": 1}),
            "DELETE",
            "/admin/tickets/1",
        ),
        ("agent", "list_users", json!({}), "GET", "/admin/users"),
        (
            "outsider",
            "get_ticket",
            json!({"id": 1}),
            "GET",
            "/tickets/1",
        ),
        (
            "admin",
            "delete_ticket",
            json!({"id": 3}),
            "DELETE",
            "/admin/tickets/3",
        ),
    ] {
        let (status, words) = desk.rest(user, method, path).await;
        assert!(status.is_client_error());
        let refusal = desk.client(user).call(tool, arguments).await.tool_error();
        assert!(refusal.contains(&words), "{refusal}");
    }
    assert_eq!(
        desk.rest("agent", "GET", "/tickets/1").await.0,
        StatusCode::OK
    );
    desk.client("admin")
        .call("delete_ticket", json!({"id": 1}))
        .await
        .text();
    assert_eq!(
        desk.rest("agent", "GET", "/tickets/1").await.0,
        StatusCode::NOT_FOUND
    );
}

#[tokio::test]
async fn a_stranger_cannot_even_list_the_tools() {
    let desk = Desk::new().await;
    let reply = desk.stranger().request("tools/list", json!({})).await;
    assert_eq!(reply.status(), StatusCode::UNAUTHORIZED);
}

#[tokio::test]
async fn the_login_pages_cookie_serves_as_well_as_a_key() {
    let desk = Desk::new().await;
    let refused = desk.log_in("", "guess").await;
    assert_eq!(refused.status(), StatusCode::UNAUTHORIZED);
    assert!(!refused.headers().contains_key(SET_COOKIE));

    let accepted = desk.log_in("", &desk.user("agent").password).await;
    let (cookie, _) = accepted.headers()[SET_COOKIE]
        .to_str()
        .unwrap()
        .split_once(';')
        .unwrap();
    let browser = desk.stranger().header("cookie", cookie);
    assert_eq!(
        browser.call("whoami", json!({})).await.structured()["name"],
        "agent"
    );
}

#[tokio::test]
async fn the_login_page_leads_only_to_its_own_site() {
    let desk = Desk::new().await;
    for (next, location) in [
        ("/tickets%3Fafter=1", "/tickets?after=1"),
        ("https://example.com", "/me"),
        ("//example.com", "/me"),
        ("/%5Cexample.com", "/me"),
        ("/%09/example.com", "/me"),
    ] {
        let response = desk
            .log_in(&format!("?next={next}"), &desk.user("agent").password)
            .await;
        assert_eq!(response.headers()[LOCATION], location);
    }
}

#[tokio::test]
async fn a_null_clears_the_assignee_and_an_absent_one_does_not() {
    let desk = Desk::new().await;
    let update = async |change: Value| {
        let reply = desk.client("agent").call("update_ticket", change).await;
        reply.structured()["assignee"].clone()
    };
    assert_eq!(update(json!({"id": 1, "assignee": "admin"})).await, "admin");
    assert_eq!(
        update(json!({"id": 1, "title": "Still jammed"})).await,
        "admin"
    );
    assert_eq!(
        update(json!({"id": 1, "assignee": null})).await,
        Value::Null
    );
}

#[test]
fn the_app_itself_knows_nothing_of_mcp() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/desk")).unwrap();
    for path in files.map(|file| file.unwrap().path()) {
        let text = fs::read_to_string(&path).unwrap().to_lowercase();
        assert!(!text.contains("mcp"), "{}", path.display());
    }
}
