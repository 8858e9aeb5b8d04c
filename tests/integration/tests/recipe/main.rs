//! The README's recipe, in apps that use tower-sessions and axum-login.

#[path = "../../../../examples/helpdesk/tests/support/mod.rs"]
mod support;

use axum::Router;
use axum::body::Body;
use axum::http::header::SET_COOKIE;
use axum::http::{Request, StatusCode};
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter};
use serde_json::json;
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;
use tower::ServiceExt;

use crate::support::Grant;

const ORIGIN: &str = "http://localhost";
const DOCUMENT: &str = "
openapi: 3.1.0
paths:
  /tickets:
    get: {operationId: list, tags: [tickets]}
    post: {operationId: create, tags: [tickets]}
";
/// The app's own login token, which its route shows to whoever is logged in.
const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiI3In0.c2lnbmF0dXJl";

#[test]
fn the_manual_shows_what_is_run_here() {
    assert!(include_str!("../../../../README.md").contains(include_str!("readme.rs")));
}

/// It has the user 7.
async fn database() -> (SqlitePool, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let options = SqliteConnectOptions::new().filename(folder.path().join("db"));
    let db = SqlitePool::connect_with(options.create_if_missing(true))
        .await
        .unwrap();
    let users =
        "CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO users VALUES (7)";
    sqlx::raw_sql(users).execute(&db).await.unwrap();
    (db, folder)
}

/// `app` logs user 7 in at `/login`. Its `list` gives the user and the token, and `create` a 303.
async fn check(app: Router, db: SqlitePool) {
    let get = |path| {
        app.clone()
            .oneshot(Request::get(path).body(Body::empty()).unwrap())
    };
    assert_eq!(
        get("/tickets").await.unwrap().status(),
        StatusCode::UNAUTHORIZED
    );
    let login = get("/login").await.unwrap();
    let cookie = login.headers()[SET_COOKIE].to_str().unwrap();
    let cookie = cookie.split(';').next().unwrap();
    // The recipe keeps its endpoint to itself, so the client takes only its path from this one.
    let path_only = Mcp::builder("tests", "1").build(McpRouter::new()).unwrap();
    let client = |grant: &Grant| {
        TestClient::new(&path_only)
            .through(app.clone())
            .token(grant.token())
    };

    let mut reader = Grant::new(&app, cookie, "read").await;
    let listed = client(&reader).call("list", json!({})).await;
    assert_eq!(
        listed.structured(),
        &json!({"user": "7", "token": "[credential withheld]"})
    );
    assert!(!listed.headers().contains_key(SET_COOKIE));
    assert_eq!(
        client(&reader).call("create", json!({})).await.status(),
        403
    );

    let writer = Grant::new(&app, cookie, "read+write").await;
    let created = client(&writer).call("create", json!({})).await.text();
    assert!(
        created.starts_with("Done.") && created.contains("/tickets/by-7"),
        "{created}"
    );

    assert!(reader.can_refresh().await);
    sqlx::query("DELETE FROM users").execute(&db).await.unwrap();
    assert!(!reader.can_refresh().await);
}

mod tower_sessions_app {
    use axum::Json;
    use axum::http::StatusCode;
    use axum::response::Redirect;
    use axum::routing::get;
    use serde_json::json;
    use tower_sessions::MemoryStore;

    use crate::{DOCUMENT, JWT, ORIGIN, check, database};

    include!("readme.rs");

    async fn user(session: Session) -> Result<String, StatusCode> {
        session
            .get("user_id")
            .await
            .unwrap()
            .ok_or(StatusCode::UNAUTHORIZED)
    }

    #[tokio::test]
    async fn the_recipe_is_safe_as_it_stands() {
        let list = async |session| {
            user(session)
                .await
                .map(|id| Json(json!({"user": id, "token": JWT})))
        };
        let create = async |session| {
            user(session)
                .await
                .map(|id| Redirect::to(&format!("/tickets/by-{id}")))
        };
        let login = async |session: Session| session.insert("user_id", "7").await.unwrap();
        let api = Router::new()
            .route("/tickets", get(list).post(create))
            .route("/login", get(login));
        let (store, (db, _folder)) = (MemoryStore::default(), database().await);
        let sessions = SessionManagerLayer::new(store.clone());
        check(
            with_mcp(api, sessions, DOCUMENT, ORIGIN, db.clone())
                .await
                .unwrap(),
            db,
        )
        .await;
        // Only the browser's session was saved.
        assert_eq!(format!("{store:?}").matches("user_id").count(), 1);
    }
}

mod axum_login_0_19 {
    use axum_login::{
        AuthManagerLayerBuilder, AuthSession, AuthUser, AuthnBackend, login_required,
    };
    use mcp_axum_signin::axum_login::AxumLogin;
    use tower_sessions::{MemoryStore, SessionManagerLayer};

    async fn user(auth: AuthSession<Users>) -> Option<String> {
        auth.user().await.map(|account| account.0.to_string())
    }

    async fn log_in(auth: AuthSession<Users>) {
        auth.login(&Account(7)).await.unwrap();
    }

    include!("axum_login.rs");
}

mod axum_login_0_18 {
    use ::axum_login_0_18::tower_sessions::SessionManagerLayer;
    use ::axum_login_0_18::{
        AuthManagerLayerBuilder, AuthSession, AuthUser, AuthnBackend, login_required,
    };
    use mcp_axum_signin::axum_login::v0_18::AxumLogin;
    use session_memory_0_14::MemoryStore;

    async fn user(auth: AuthSession<Users>) -> Option<String> {
        auth.user.map(|account| account.0.to_string())
    }

    async fn log_in(mut auth: AuthSession<Users>) {
        auth.login(&Account(7)).await.unwrap();
    }

    include!("axum_login.rs");
}
