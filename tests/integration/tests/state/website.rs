//! One handler that takes `Tx` serves the app's own website and agents.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{DefaultBodyLimit, Path, Request};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::post;
use futures_util::{StreamExt, stream};
use mcp_axum::layer::TxLayer;
use mcp_axum::route::{App, Route};
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, McpRouter, Principal, Tool};
use mcp_axum_events::{Emitter, Event, EventType, Events, emit_reply};
use mcp_axum_sqlx::{SqliteStore, Tx};
use serde_json::json;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Sqlite, SqlitePool};
use tower::ServiceExt;
use tower_sessions::session::{Id, Record};
use tower_sessions::{Session, SessionManagerLayer, SessionStore, session_store};

/// Sessions in the app's own SQLite file, which fail at once if the file is locked.
#[derive(Debug, Clone)]
struct Sessions(SqlitePool);

type Saved<'a, T> = futures_util::future::BoxFuture<'a, session_store::Result<T>>;

impl SessionStore for Sessions {
    fn save<'a: 'c, 'b: 'c, 'c>(&'a self, record: &'b Record) -> Saved<'c, ()> {
        Box::pin(async move {
            let save =
                sqlx::query("REPLACE INTO sessions VALUES (?, ?)").bind(record.id.to_string());
            let saved = save
                .bind(serde_json::to_string(record).unwrap())
                .execute(&self.0)
                .await;
            saved
                .map(drop)
                .map_err(|error| session_store::Error::Backend(error.to_string()))
        })
    }

    fn load<'a: 'c, 'b: 'c, 'c>(&'a self, id: &'b Id) -> Saved<'c, Option<Record>> {
        Box::pin(async move {
            let load =
                sqlx::query_scalar("SELECT record FROM sessions WHERE id = ?").bind(id.to_string());
            let record: Option<String> = load.fetch_optional(&self.0).await.unwrap();
            Ok(record.map(|json| serde_json::from_str(&json).unwrap()))
        })
    }

    fn delete<'a: 'c, 'b: 'c, 'c>(&'a self, _: &'b Id) -> Saved<'c, ()> {
        unimplemented!("no test logs out")
    }
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Added {
    status: u16,
}

impl Event for Added {
    const NAME: &'static str = "row.added";
}

async fn insert(Path(status): Path<u16>, session: Session, mut tx: Tx<Sqlite>) -> StatusCode {
    sqlx::query("INSERT INTO rows DEFAULT VALUES")
        .execute(&mut *tx)
        .await
        .unwrap();
    session.insert("flash", status).await.unwrap();
    if status == 202 {
        std::future::pending::<()>().await;
    }
    status.try_into().unwrap()
}

async fn announce(
    emitter: Emitter,
    status: Path<u16>,
    session: Session,
    tx: Tx<Sqlite>,
) -> Result<StatusCode, Error> {
    emitter.emit(&Added { status: *status }).await?;
    Ok(insert(status, session, tx).await)
}

fn user(name: &str) -> Principal {
    Principal::builder("site", name).build()
}

struct Site {
    app: Router,
    pool: SqlitePool,
    store: SqliteStore,
    _folder: tempfile::TempDir,
}

impl Site {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteConnectOptions::new()
            .filename(folder.path().join("db"))
            .create_if_missing(true);
        let pool = SqlitePool::connect_with(options.busy_timeout(Duration::from_secs(2)))
            .await
            .unwrap();
        let tables = "CREATE TABLE rows (id INTEGER PRIMARY KEY); CREATE TABLE sessions (id TEXT PRIMARY KEY, record TEXT)";
        sqlx::raw_sql(tables).execute(&pool).await.unwrap();
        let store = SqliteStore::new(pool.clone()).await.unwrap();
        let log_in = async |session: Session| session.insert("user", "ada").await.unwrap();
        let logged_in =
            async |session: Session| Some(user(&session.get::<String>("user").await.ok()??));
        let app = Router::new()
            .route("/login", post(log_in))
            .route("/rows/{status}", post(insert))
            .route("/announced/{status}", post(announce))
            .layer(TxLayer::new(store.clone()).login(logged_in))
            .layer(SessionManagerLayer::new(Sessions(pool.clone())));
        Self {
            app,
            pool,
            store,
            _folder: folder,
        }
    }

    fn endpoint(&self, tools: McpRouter) -> Mcp {
        let builder = Mcp::builder("site", "1")
            .store(self.store.clone())
            .login(async || None::<Principal>);
        builder
            .events(Events::new().event(EventType::<Added>::new("")))
            .build(tools)
            .unwrap()
    }

    async fn post(&self, path: &str, header: Option<(&str, &str)>) -> Response {
        let request = header
            .into_iter()
            .fold(Request::post(path), |it, (name, value)| {
                it.header(name, value)
            });
        self.app
            .clone()
            .oneshot(request.body(Body::empty()).unwrap())
            .await
            .unwrap()
    }

    async fn count(&self, table: &str) -> i64 {
        let count = sqlx::AssertSqlSafe(format!("SELECT count(*) FROM {table}"));
        sqlx::query_scalar(count)
            .fetch_one(&self.pool)
            .await
            .unwrap()
    }
}

#[tokio::test]
async fn with_no_endpoint_it_commits_on_success_and_the_session_is_saved() {
    let site = Site::new().await;
    for (status, rows, sessions) in [(200, 1, 1), (303, 2, 2), (422, 2, 3), (500, 2, 3)] {
        assert_eq!(
            site.post(&format!("/rows/{status}"), None).await.status(),
            status
        );
        assert_eq!(
            (site.count("rows").await, site.count("sessions").await),
            (rows, sessions),
            "{status}"
        );
    }
}

#[tokio::test]
async fn a_client_that_leaves_has_its_transaction_rolled_back() {
    let site = Site::new().await;
    let left = tokio::time::timeout(Duration::from_millis(300), site.post("/rows/202", None));
    assert!(left.await.is_err());
    assert_eq!(site.post("/rows/200", None).await.status(), 200);
    assert_eq!(site.count("rows").await, 1);
}

#[tokio::test]
async fn a_slow_upload_holds_no_transaction_and_arrives_whole() {
    let mut site = Site::new().await;
    let measure = async |_: Tx<Sqlite>, body: String| body.len().to_string();
    let upload = post(measure).layer((
        TxLayer::new(site.store.clone()),
        DefaultBodyLimit::disable(),
    ));
    site.app = site.app.route("/upload", upload);
    for size in [5, 3 << 20] {
        let (sender, rest) = tokio::sync::oneshot::channel::<String>();
        let parts = stream::iter([Ok("a".to_owned())]).chain(stream::once(rest));
        let request = Request::post("/upload")
            .body(Body::from_stream(parts))
            .unwrap();
        let uploading = tokio::spawn(site.app.clone().oneshot(request));
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert_eq!(site.post("/rows/200", None).await.status(), 200);
        sender.send("b".repeat(size)).unwrap();
        let reply = uploading.await.unwrap().unwrap().into_body();
        assert_eq!(to_bytes(reply, 99).await.unwrap(), (size + 1).to_string());
    }
}

#[tokio::test]
async fn its_events_are_about_the_logged_in_user_and_commit_with_the_write() {
    let site = Site::new().await;
    let mcp = site.endpoint(McpRouter::new());
    let poll = async |name: &str, cursor: &serde_json::Value| {
        let params = json!({"name": Added::NAME, "cursor": cursor});
        let client = TestClient::new(&mcp).principal(user(name));
        client.request("events/poll", params).await.result().clone()
    };
    let (ada, eve) = (
        poll("ada", &json!(null)).await,
        poll("eve", &json!(null)).await,
    );
    let logged_in = site.post("/login", None).await;
    let cookie = logged_in.headers()["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap();

    assert_eq!(
        site.post("/announced/409", Some(("cookie", cookie)))
            .await
            .status(),
        409
    );
    assert_eq!(
        site.post("/announced/201", Some(("cookie", cookie)))
            .await
            .status(),
        201
    );
    let nobodys = site.post("/announced/200", None).await;
    assert_eq!(nobodys.status(), 500, "an event with no audience");

    assert_eq!(site.count("rows").await, 1);
    let events = poll("ada", &ada["cursor"]).await["events"].take();
    assert_eq!(
        (&events[0]["data"], &events[1]),
        (&json!({"status": 201}), &json!(null))
    );
    assert_eq!(poll("eve", &eve["cursor"]).await["events"], json!([]));
}

#[tokio::test]
async fn a_tool_writes_once_through_the_same_layers() {
    let site = Site::new().await;
    let route = Route::post("/announced/{status}").path::<u16>();
    let tool = Tool::route("add", "Add a row.", &App::new(site.app.clone()), route);
    let mcp = site.endpoint(McpRouter::new().tool(tool.idempotent()));
    let client = TestClient::new(&mcp).principal(user("ada"));
    let call = || client.call("add", json!({"status": 200, "idempotency_key": "k"}));
    assert_ne!(call().await.result()["isError"], true);
    assert!(call().await.is_replay());
    for table in ["rows", "sessions", "mcp_axum_events"] {
        assert_eq!(site.count(table).await, 1, "{table}");
    }
}

#[tokio::test]
async fn a_reply_becomes_an_event_if_and_only_if_its_write_commits() {
    let mut site = Site::new().await;
    let add = async |Path(status): Path<u16>, session, tx| {
        let reply = match status {
            203 => json!({"status": "not a number"}),
            _ => json!({"status": status, "private": "kept out"}),
        };
        (insert(Path(status), session, tx).await, axum::Json(reply))
    };
    site.app = Router::new()
        .route(
            "/{status}",
            post(add).route_layer(from_fn(emit_reply::<Added>)),
        )
        .layer(TxLayer::new(site.store.clone()).login(async || user("ada")))
        .layer(SessionManagerLayer::new(Sessions(site.pool.clone())));
    let route = Route::post("/{status}").path::<u16>();
    let tool = Tool::route("add", "Add a row.", &App::new(site.app.clone()), route);
    let mcp = site.endpoint(McpRouter::new().tool(tool.idempotent()));
    let client = TestClient::new(&mcp).principal(user("ada"));
    let poll = async |cursor: &serde_json::Value| {
        let params = json!({"name": Added::NAME, "cursor": cursor});
        client.request("events/poll", params).await.result().clone()
    };
    let start = poll(&json!(null)).await;

    for (asked, answered) in [(201, 201), (409, 409), (203, 500)] {
        assert_eq!(
            site.post(&format!("/{asked}"), None).await.status(),
            answered
        );
    }
    for (status, fails) in [(200, false), (200, false), (409, true), (203, true)] {
        let arguments = json!({"status": status, "idempotency_key": status.to_string()});
        let reply = client.call("add", arguments).await;
        let has_failed =
            reply.message()["result"]["isError"] == true || reply.message()["error"].is_object();
        assert_eq!(has_failed, fails, "{status}");
        assert!(fails || reply.structured()["private"] == "kept out");
    }

    assert_eq!(site.count("rows").await, 2);
    let events = poll(&start["cursor"]).await["events"].take();
    let payloads: Vec<_> = events
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["data"])
        .collect();
    assert_eq!(payloads, [&json!({"status": 201}), &json!({"status": 200})]);
}

#[tokio::test]
async fn behind_the_idempotency_layer_the_key_joins_the_transaction() {
    let mut site = Site::new().await;
    let mcp = site.endpoint(McpRouter::new());
    site.app = Router::new()
        .route(
            "/rows/{status}",
            post(insert).layer(mcp.idempotency_layer()),
        )
        .layer(TxLayer::new(site.store.clone()).login(async || user("ada")))
        .layer(SessionManagerLayer::new(Sessions(site.pool.clone())));
    let key = Some(("idempotency-key", "k"));
    for (key, is_replay, rows) in [(key, false, 1), (key, true, 1), (None, false, 2)] {
        let reply = site.post("/rows/200", key).await;
        assert_eq!(
            reply.headers().contains_key("idempotent-replayed"),
            is_replay
        );
        assert_eq!(
            (reply.status(), site.count("rows").await),
            (StatusCode::OK, rows)
        );
    }
}

#[tokio::test]
async fn a_login_that_fails_writes_nothing_and_its_user_never_reaches_the_endpoint() {
    let mut site = Site::new().await;
    let whose =
        async |who: Option<Principal>| format!("{:?}", who.as_ref().map(Principal::subject));
    let tools = McpRouter::new().tool(Tool::new("who", "", whose));
    let mcp = Mcp::builder("site", "1")
        .store(site.store.clone())
        .build(tools)
        .unwrap();
    let logging =
        async |_: Option<Principal>, request: Request, next: Next| next.run(request).await;
    let write = async |_: Option<Principal>, _: Tx<Sqlite>| "written";
    let app = mcp
        .router()
        .route("/who", post(whose))
        .route("/write", post(write))
        .layer(from_fn(logging));

    site.app = app
        .clone()
        .layer(TxLayer::new(site.store.clone()).login(async || user("ada")));
    let reply = site.post("/who", None).await.into_body();
    assert_eq!(to_bytes(reply, 99).await.unwrap(), r#"Some("ada")"#);
    let client = TestClient::new(&mcp).through(site.app.clone());
    assert_eq!(client.call("who", json!({})).await.text(), "None");

    let broken = async || Err::<Principal, _>(StatusCode::BAD_GATEWAY);
    site.app = app.layer(TxLayer::new(site.store.clone()).login(broken));
    assert!(site.post("/write", None).await.status().is_server_error());
}

#[tokio::test]
async fn an_endpoint_on_another_store_is_an_error() {
    let mut site = Site::new().await;
    let other = SqliteStore::new(site.pool.clone()).await.unwrap();
    let mcp = Mcp::builder("site", "1")
        .store(other)
        .build(McpRouter::new());
    site.app = site.app.layer(axum::Extension(mcp.unwrap()));
    assert_eq!(site.post("/rows/200", None).await.status(), 500);
    assert_eq!(site.count("rows").await, 0);
}
