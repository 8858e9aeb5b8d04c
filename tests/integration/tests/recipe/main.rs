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
    assert!(include_str!("../../../../docs/routes.md").contains(include_str!("axum_login.rs")));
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

mod axum_login_app {
    use std::convert::Infallible;

    use axum::middleware::from_fn;
    use axum::response::Redirect;
    use axum::routing::get;
    use axum::{Json, Router};
    use axum_login::{AuthManagerLayerBuilder, login_required};
    use mcp_axum::Mcp;
    use mcp_axum_openapi::Routes;
    use mcp_axum_signin::SignIn;
    use mcp_axum_sqlx::SqliteStore;
    use serde_json::json;
    use sqlx::SqlitePool;
    use tower_sessions::{MemoryStore, SessionManagerLayer};

    use crate::{DOCUMENT, JWT, ORIGIN, check, database};

    include!("axum_login.rs");

    #[derive(Debug, Clone)]
    struct User(i64);

    impl AuthUser for User {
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
        type User = User;
        type Credentials = i64;
        type Error = Infallible;

        async fn authenticate(&self, id: i64) -> Result<Option<User>, Infallible> {
            self.get_user(&id).await
        }

        async fn get_user(&self, id: &i64) -> Result<Option<User>, Infallible> {
            let query = sqlx::query_scalar("SELECT id FROM users WHERE id = ?").bind(id);
            Ok(query.fetch_optional(&self.0).await.unwrap().map(User))
        }
    }

    async fn user(auth: AuthSession<Users>) -> Option<String> {
        auth.user().await.map(|user| user.0.to_string())
    }

    #[tokio::test]
    async fn the_recipe_passes_login_required() {
        let list = async |auth| Json(json!({"user": user(auth).await, "token": JWT}));
        let create =
            async |auth| Redirect::to(&format!("/tickets/by-{}", user(auth).await.unwrap()));
        let login = async |auth: AuthSession<Users>| auth.login(&User(7)).await.unwrap();
        let api = Router::new()
            .route("/tickets", get(list).post(create))
            .route_layer(login_required!(Users))
            .route("/login", get(login));
        let (store, (db, _folder)) = (MemoryStore::default(), database().await);
        let users = Users(db.clone());
        let sessions =
            AuthManagerLayerBuilder::new(users.clone(), SessionManagerLayer::new(store.clone()))
                .build();

        let sign_in = SignIn::builder(ORIGIN)
            .user(user)
            .login_page("/login")
            .scope("read", "Read")
            .step_up_scope("write", "Write")
            .on_refresh(move |granted| {
                let (users, id) = (users.clone(), granted.subject().parse().unwrap());
                async move { users.get_user(&id).await.unwrap().map(|_| granted) }
            })
            .store(SqliteStore::new(db.clone()).await.unwrap());
        let sign_in = sign_in.build().await.unwrap();
        let app = api
            .clone()
            .layer(from_fn(as_caller::<Users>))
            .layer(sessions.clone());
        let tools = Routes::new(app, DOCUMENT).unwrap();
        let tools = tools
            .tool("list", |tool| tool.scope("read"))
            .tool("create", |tool| tool.scope("write"));
        let mcp = Mcp::builder("tests", "1").auth(sign_in.verifier());
        let mcp = mcp.build(tools.build().unwrap()).unwrap();
        check(
            api.merge(sign_in.router())
                .layer(sessions)
                .merge(mcp.router()),
            db,
        )
        .await;
        assert_eq!(format!("{store:?}").matches("user_id").count(), 1);
    }
}
