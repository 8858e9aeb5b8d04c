//! The helpdesk through its whole router, by REST and by MCP.

mod support;

use std::fs;

use axum::body::{Body, to_bytes};
use axum::http::header::{CONTENT_TYPE, LOCATION, SET_COOKIE};
use axum::http::{Request, StatusCode};
use axum::response::Response;
use axum::{BoxError, Router};
use helpdesk::desk::{self, SampleUser, User};
use mcp_axum::route::App;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, Principal};
use mcp_axum_legacy::Legacy;
use mcp_axum_openapi::Routes;
use serde_json::{Value, json};
use sqlx::SqlitePool;
use tempfile::TempDir;
use tower::ServiceExt;

use crate::support::Grant;

struct Desk {
    app: Router,
    mcp: Mcp,
    db: SqlitePool,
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
            db,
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

    async fn cookie(&self) -> String {
        let accepted = self.log_in("", &self.user("agent").password).await;
        let cookie = accepted.headers()[SET_COOKIE].to_str().unwrap();
        cookie.split(';').next().unwrap().to_owned()
    }

    async fn grant(&self, scope: &str) -> Grant {
        Grant::new(&self.app, &self.cookie().await, scope).await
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

/// With no sign-in, clients send the app's own key or cookie.
fn expose(db: SqlitePool) -> Result<(Router, Mcp), BoxError> {
    let (site, document) = desk::site(db.clone());

    let login = async |user: User| Principal::builder("helpdesk", user.id.to_string()).build();
    let app = App::new(site.clone()).pass_header("x-api-key");
    let tools = Routes::new(app.pass_header("cookie"), &document)?.all();
    let mcp = Mcp::builder("helpdesk", "1.0.0")
        .login_with_state(db, login)
        .legacy(Legacy::v2025())
        .build(tools.build()?)?;
    Ok((site.merge(mcp.router()), mcp))
}

#[tokio::test]
async fn the_apps_own_keys_are_enough_to_expose_it() {
    let mut desk = Desk::new().await;
    (desk.app, desk.mcp) = expose(desk.db.clone()).unwrap();
    let list_users = async |client: TestClient| client.call("list_users", json!({})).await;

    let (_, users) = desk.rest("admin", "GET", "/admin/users").await;
    assert_eq!(list_users(desk.client("admin")).await.text(), users);
    let (_, words) = desk.rest("agent", "GET", "/admin/users").await;
    let refusal = list_users(desk.client("agent")).await.tool_error();
    assert!(refusal.contains(&words), "{refusal}");
    let reply = list_users(desk.stranger()).await;
    assert_eq!(reply.status(), StatusCode::UNAUTHORIZED);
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

#[tokio::test]
async fn a_client_that_may_only_read_cannot_write() {
    let desk = Desk::new().await;
    for (scope, status) in [
        ("helpdesk:read", 403),
        ("helpdesk:read+helpdesk:write", 200),
    ] {
        let client = desk.stranger().token(desk.grant(scope).await.token());
        let ticket = client.call("get_ticket", json!({"id": 1})).await;
        assert_eq!(ticket.structured()["status"], "open");
        let closed = client.call("close_ticket", json!({"id": 1})).await;
        assert_eq!(closed.status(), status);
    }
    assert!(
        desk.rest("agent", "GET", "/tickets/1")
            .await
            .1
            .contains("closed")
    );
}

#[tokio::test]
async fn a_deleted_users_client_does_not_become_the_next_user_of_that_name() {
    let desk = Desk::new().await;
    let mut grant = desk.grant("helpdesk:read").await;
    assert!(grant.can_refresh().await);
    let replace = "DELETE FROM users WHERE name != 'admin';
                   INSERT INTO users VALUES (NULL, 'agent', 'globex', 0, 'a', 'b')";
    sqlx::raw_sql(replace).execute(&desk.db).await.unwrap();
    let client = desk.stranger().token(grant.token());
    let reply = client.call("whoami", json!({})).await;
    assert!(reply.status() == 401 || reply.tool_error() == "user not found");
    assert!(!grant.can_refresh().await);
}

#[test]
fn the_app_itself_knows_nothing_of_mcp() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/desk")).unwrap();
    for path in files.map(|file| file.unwrap().path()) {
        let text = fs::read_to_string(&path).unwrap().to_lowercase();
        assert!(!text.contains("mcp"), "{}", path.display());
    }
}

#[tokio::test]
async fn a_long_thread_comes_in_parts_and_only_to_its_company() {
    let desk = Desk::new().await;
    let (agent, ticket) = (desk.client("agent"), json!({"id": 2}));
    let comment = json!({"id": 2, "text": "needle ".repeat(1000)});
    for _ in 0..10 {
        agent.call("add_comment", comment.clone()).await.text();
    }
    let mut part = agent.call("read_thread", ticket.clone()).await;
    assert!(part.text().contains(r#""ticket":{"#) && part.text().contains("part 1 of 3"));
    let mut seen = part.text();
    while let Value::Object(next) = &part.result()["_meta"]["mcp-axum/more"] {
        part = agent.call("read_more", next["arguments"].clone()).await;
        seen += &part.text();
    }
    assert_eq!(seen.matches("needle").count(), 10_000);
    let refused = desk.client("outsider").call("read_thread", ticket).await;
    assert!(refused.tool_error().contains("ticket"));
    let tickets = agent.call("list_tickets", json!({})).await.text();
    assert!(tickets.contains("title") && !tickets.contains("assignee"));
}

#[tokio::test]
async fn a_planned_merge_waits_for_its_user_who_sees_a_preview() {
    let desk = Desk::new().await;
    let agent = desk.client("agent").capabilities(json!({}));
    let foreign = json!({"duplicate": 3, "into": 1, "preview": true});
    assert!(
        agent
            .call("merge_tickets", foreign)
            .await
            .tool_error()
            .contains("your company")
    );

    let step = json!({"tool": "merge_tickets", "arguments": {"duplicate": 2, "into": 1}});
    let plan = json!({"steps": [step], "idempotency_key": "k"});
    let asked = agent.call("run_plan", plan.clone()).await;
    let link = asked.result()["_meta"]["mcp-axum/approval"]
        .as_str()
        .unwrap();
    let is_closed = async || {
        desk.rest("agent", "GET", "/tickets/2")
            .await
            .1
            .contains("closed")
    };
    assert_eq!(
        desk.rest("agent", "GET", link).await.0,
        StatusCode::SEE_OTHER,
        "a key is no login"
    );
    let page = support::approve(&desk.app, &desk.cookie().await, link).await;
    assert!(page.contains("The VPN drops") && !is_closed().await);
    agent.call("run_plan", plan).await.structured();
    assert!(is_closed().await);
}
