//! A bank on SQLite, with an outside issuer and a login by cookie.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::operations::ActivityLog;
use mcp_axum::search::Search;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Error, Limits, Mcp, McpBuilder, McpRouter, Principal, Tool};
use mcp_axum_events::{Emitter, Event, EventType, Events};
use mcp_axum_pages::{ApprovalPage, Layout};
use mcp_axum_sqlx::{SqliteStore, Tx};
use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Sqlite, SqlitePool};
use tower::ServiceExt;

pub(crate) const ORIGIN: &str = "https://bank.test";
pub(crate) const ADA: &str = "ada/acme/write";

/// Reads `subject/tenant/scope/…`, and then `#client` if there is one.
fn principal(text: &str) -> Option<Principal> {
    let (text, client) = text
        .split_once('#')
        .map_or((text, None), |(text, client)| (text, Some(client)));
    let mut parts = text.split('/');
    let who = Principal::builder("tests", parts.next()?).tenant(parts.next()?);
    Some(
        client
            .into_iter()
            .fold(who, |who, client| who.client(client))
            .scopes(parts)
            .build(),
    )
}

struct Tokens;

impl Verifier for Tokens {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        principal(token).ok_or_else(|| VerifyError::invalid("no tenant"))
    }
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Deposit {
    pub(crate) amount: i64,
    /// A row that the deposit refers to. It is checked at the commit.
    pub(crate) after: Option<i64>,
    pub(crate) memo: Option<String>,
}

impl Event for Deposit {
    const NAME: &'static str = "deposit.made";
}

pub(crate) async fn deposit(
    emitter: Emitter,
    mut tx: Tx<Sqlite>,
    Json(new): Json<Deposit>,
) -> Result<Json<Value>, Error> {
    let insert = "INSERT INTO deposits (amount, after) VALUES (?, ?) RETURNING id, (SELECT sum(amount) FROM deposits)";
    let inserted = sqlx::query_as(insert)
        .bind(new.amount)
        .bind(new.after)
        .fetch_all(&mut *tx)
        .await;
    let (id, balance): (i64, i64) = inserted.map_err(Error::internal)?[0];
    emitter.emit(&new).await?;
    match balance {
        ..0 => Err(Error::invalid("The account would be overdrawn.")),
        _ => Ok(Json(json!({"id": id, "balance": balance}))),
    }
}

pub(crate) fn depositing(name: &str) -> Tool {
    Tool::new(name, "Deposit.", deposit).idempotent()
}

pub(crate) fn builder() -> McpBuilder {
    Mcp::builder("bank", "1").auth(Tokens)
}

pub(crate) fn router(tools: impl IntoIterator<Item = Tool>) -> McpRouter {
    tools.into_iter().fold(McpRouter::new(), McpRouter::tool)
}

pub(crate) fn reading(name: &str) -> Tool {
    Tool::new(name, "Read.", async || "read").read_only()
}

pub(crate) struct Bank {
    pub(crate) mcp: Mcp,
    pub(crate) pages: Router,
    pub(crate) pool: SqlitePool,
    _folder: tempfile::TempDir,
}

pub(crate) fn page() -> ApprovalPage {
    ApprovalPage::new(&format!("{ORIGIN}/approvals"), Layout::new("Bank", None)).unwrap()
}

impl Bank {
    pub(crate) async fn new(tools: impl IntoIterator<Item = Tool>) -> Self {
        Self::with(Some(page()), Limits::default(), router(tools)).await
    }

    pub(crate) async fn with(page: Option<ApprovalPage>, limits: Limits, tools: McpRouter) -> Self {
        Self::built(builder().limits(limits), page, tools).await
    }

    /// With an activity log and switches.
    pub(crate) async fn operated(tools: impl IntoIterator<Item = Tool>) -> Self {
        let builder = builder()
            .activity(ActivityLog::default())
            .switches()
            .search(Search::new().pin_all());
        Self::built(builder, Some(page()), router(tools)).await
    }

    pub(crate) async fn built(
        builder: McpBuilder,
        page: Option<ApprovalPage>,
        tools: McpRouter,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteConnectOptions::new().filename(folder.path().join("db"));
        let pool = SqlitePool::connect_with(options.create_if_missing(true))
            .await
            .unwrap();
        let table = "CREATE TABLE deposits (id INTEGER PRIMARY KEY, amount INTEGER, \
                     after INTEGER REFERENCES deposits DEFERRABLE INITIALLY DEFERRED)";
        sqlx::raw_sql(table).execute(&pool).await.unwrap();

        let builder = builder.store(SqliteStore::new(pool.clone()).await.unwrap());
        let builder = builder.events(Events::new().event(EventType::<Deposit>::new("")));
        let logged_in = async |headers: HeaderMap| principal(headers.get("cookie")?.to_str().ok()?);
        Self {
            pages: page
                .iter()
                .fold(Router::new(), |_, page| page.router("/login", logged_in)),
            mcp: page
                .into_iter()
                .fold(builder, McpBuilder::approvals)
                .build(tools.any_signed_in_caller())
                .unwrap(),
            pool,
            _folder: folder,
        }
    }

    /// It cannot ask its user anything.
    pub(crate) fn client(&self, token: &str) -> TestClient {
        TestClient::new(&self.mcp)
            .token(token)
            .capabilities(json!({}))
    }

    pub(crate) fn asking(&self) -> TestClient {
        self.client(ADA).capabilities(json!({"elicitation": {}}))
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> TestReply {
        self.client(ADA).call(tool, arguments).await
    }

    /// The amounts that have been deposited, which must be those of the events.
    pub(crate) async fn amounts(&self) -> Vec<i64> {
        let all = async |sql| sqlx::query_scalar(sql).fetch_all(&self.pool).await;
        let amounts = all("SELECT amount FROM deposits ORDER BY id")
            .await
            .unwrap();
        // The log's table is made at its first use.
        let events = all("SELECT data ->> 'amount' FROM mcp_axum_events ORDER BY seq").await;
        assert_eq!(events.unwrap_or_default(), amounts);
        amounts
    }

    pub(crate) async fn records(&self, prefix: &str) -> i64 {
        let count =
            sqlx::query_scalar("SELECT count(*) FROM mcp_axum_records WHERE key LIKE ? || '%'");
        count.bind(prefix).fetch_one(&self.pool).await.unwrap()
    }

    /// A GET, or with a form a POST.
    pub(crate) async fn visit(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        form: Option<String>,
    ) -> (StatusCode, String) {
        let request =
            Request::builder()
                .uri(url)
                .method(if form.is_some() { "POST" } else { "GET" });
        let request = headers
            .iter()
            .fold(request, |it, (name, value)| it.header(*name, *value));
        let request = request.body(Body::from(form.unwrap_or_default())).unwrap();
        let (head, body) = self
            .pages
            .clone()
            .oneshot(request)
            .await
            .unwrap()
            .into_parts();
        (
            head.status,
            String::from_utf8(to_bytes(body, 1 << 20).await.unwrap().into()).unwrap(),
        )
    }

    /// Opens the link as `person`, answers, and gives the page that was shown first.
    pub(crate) async fn answer(&self, url: &str, person: &str, decision: &str) -> String {
        let (status, page) = self.visit(url, &[("cookie", person)], None).await;
        assert_eq!(status, 200, "{page}");
        let answered = self
            .visit(url, &[("cookie", person)], Some(form(&page, decision)))
            .await;
        assert_eq!(answered.0, 200, "{}", answered.1);
        page
    }
}

pub(crate) fn form(page: &str, decision: &str) -> String {
    let ticket = page.split_once(r#"name="ticket" value=""#).unwrap().1;
    format!("ticket={}&decision={decision}", &ticket[..32])
}

pub(crate) fn link(reply: &TestReply) -> String {
    let url = reply.result()["_meta"]["mcp-axum/approval"].as_str();
    let url = url.unwrap_or_else(|| panic!("no link in {reply:?}"));
    assert!(reply.tool_error().contains(url));
    url.to_owned()
}

pub(crate) fn of(amount: i64, key: &str) -> Value {
    json!({"amount": amount, "idempotency_key": key})
}

pub(crate) async fn eventually(holds: impl AsyncFn() -> bool) {
    for _ in 0..1000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("it never came about");
}
