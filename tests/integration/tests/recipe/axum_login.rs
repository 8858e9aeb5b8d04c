// The tests of `AxumLogin`, which are compiled once for each version of axum-login.

use std::convert::Infallible;

use axum::response::Redirect;
use axum::routing::get;
use axum::{Json, Router};
use mcp_axum::route::Route;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, Principal, Tool};
use mcp_axum_openapi::Routes;
use mcp_axum_signin::User;
use mcp_axum_sqlx::SqliteStore;
use serde_json::json;
use sqlx::SqlitePool;

use crate::{DOCUMENT, JWT, ORIGIN, check, database};

#[derive(Debug, Clone)]
struct Account(i64);

impl AuthUser for Account {
    type Id = i64;

    fn id(&self) -> i64 {
        self.0
    }

    fn session_auth_hash(&self) -> &[u8] {
        b"hash"
    }
}

#[derive(Clone)]
struct Users(SqlitePool);

impl AuthnBackend for Users {
    type User = Account;
    type Credentials = i64;
    type Error = Infallible;

    async fn authenticate(&self, id: i64) -> Result<Option<Account>, Infallible> {
        self.get_user(&id).await
    }

    async fn get_user(&self, id: &i64) -> Result<Option<Account>, Infallible> {
        let query = sqlx::query_scalar("SELECT id FROM users WHERE id = ?").bind(id);
        Ok(query.fetch_optional(&self.0).await.unwrap().map(Account))
    }
}

fn api() -> Router {
    let list = async |auth| Json(json!({"user": user(auth).await, "token": JWT}));
    let create = async |auth| Redirect::to(&format!("/tickets/by-{}", user(auth).await.unwrap()));
    Router::new()
        .route("/tickets", get(list).post(create))
        .route_layer(login_required!(Users))
        .route("/login", get(log_in))
}

#[tokio::test]
async fn a_signed_in_client_passes_login_required_and_saves_no_session() {
    let (store, (db, _folder)) = (MemoryStore::default(), database().await);
    let users = Users(db.clone());
    // The subject stays the id, or `check` would not be served as the user 7.
    let login = AxumLogin::new(users.clone()).map_user(|_, _| User::new("other").with_name("Ada"));
    let auth = AuthManagerLayerBuilder::new(users, SessionManagerLayer::new(store.clone())).build();
    let sign_in = login
        .sign_in(ORIGIN)
        .login_page("/login")
        .scope("read", "Read")
        .step_up_scope("write", "Write")
        .store(SqliteStore::new(db.clone()).await.unwrap());
    let sign_in = sign_in.build().await.unwrap();
    let tools = Routes::new(login.app(api()), DOCUMENT)
        .unwrap()
        .tool("list", |tool| tool.scope("read"))
        .tool("create", |tool| tool.scope("write"));
    let mcp = Mcp::builder("tests", "1").auth(sign_in.verifier());
    let mcp = mcp.build(tools.build().unwrap()).unwrap();
    let site = api().merge(sign_in.router()).layer(auth);
    check(site.merge(mcp.router()), db).await;
    assert_eq!(format!("{store:?}").matches("user_id").count(), 1);
}

#[tokio::test]
async fn only_a_person_whom_the_backend_finds_is_logged_in() {
    let (db, _folder) = database().await;
    let login = AxumLogin::new(Users(db));
    let tool = Tool::route("list", "List.", &login.app(api()), Route::get("/tickets"));
    let mcp = Mcp::builder("tests", "1").login(async || None::<Principal>);
    let mcp = mcp.anonymous().build(McpRouter::new().tool(tool.public())).unwrap();
    let person = |subject| Principal::builder("tests", subject).build();
    let list = async |who| TestClient::new(&mcp).principal(who).call("list", json!({})).await;

    assert_eq!(list(person("7")).await.structured()["user"], "7");
    let others = ["6", "07", "+7", "ada"].map(person);
    for who in others.into_iter().chain([person("7").into_machine()]) {
        let error = list(who).await.tool_error();
        assert!(error.contains("the caller is not one"), "{error}");
    }
    let anonymous = TestClient::new(&mcp).call("list", json!({})).await.tool_error();
    assert!(anonymous.contains("Unauthorized"), "{anonymous}");
}
