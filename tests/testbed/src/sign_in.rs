//! The embedded authorization server, with `TESTBED_SIGN_IN=1`, and a login for it that has no
//! passwords: the cookie `user=NAME`, and `tenant=NAME` if there is one.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TESTBED_SCOPES` | The scopes that clients ask for at first, with spaces between them |
//! | `TESTBED_SINGLE_PAGE=1` | The login is a script that keeps a token, and sets no cookie |
//! | `TESTBED_UPSTREAM` | An OpenID provider to log in at instead, as client `testbed` with secret `upstream` |

use axum::extract::Query;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect};
use axum::routing::get;
use axum::{Form, Router};
use mcp_axum::store::MemoryStore;
use mcp_axum_signin::{Account, SignIn, SignInBuilder, Upstream, User};
use mcp_axum_sqlx::{PgStore, SqliteStore};
use serde::Deserialize;

use crate::ledger::{self, Ledger};
use crate::settings::{Settings, variable};
use crate::{Failure, single_page};

const LOGIN: &str = "<!doctype html><title>Log in</title>\
    <form method=post><label>Name <input name=user autofocus></label> <button>Log in</button></form>";

pub(crate) async fn start(settings: &Settings, url: &str) -> Result<Option<SignIn>, Failure> {
    if !settings.sign_in {
        return Ok(None);
    }
    let resource = settings.resource.as_deref().unwrap_or(url);
    let uri: Uri = resource.parse()?;
    let (scheme, authority) = uri
        .scheme()
        .zip(uri.authority())
        .ok_or("TESTBED_RESOURCE must be a URL")?;
    let mut builder = SignIn::builder(format!("{scheme}://{authority}"))
        .resource(resource)
        .name("Testbed")
        .on_refresh(async |user| user);
    builder = match ledger::connect(settings.store.as_deref()).await? {
        Ledger::Memory(_) => builder.store(MemoryStore::new()),
        Ledger::Sqlite(pool) => builder.store(SqliteStore::new(pool).await?),
        Ledger::Postgres(pool) => builder.store(PgStore::new(pool).await?),
    };
    builder = match variable("UPSTREAM") {
        None if variable("SINGLE_PAGE").is_some() => single_page::login(builder),
        None => builder
            .user(logged_in)
            .login_page("/login")
            .logout_page("/logout"),
        Some(issuer) => builder.upstream(
            Upstream::openid(issuer).client("testbed", "upstream"),
            async |account: Account| User::new(account.subject()),
        ),
    };
    if settings.no_quotas {
        builder = builder.without_rate_limit();
    }
    if variable("ALLOW_LOOPBACK").is_some_and(|flag| flag == "1") {
        builder = builder.allow_loopback_documents();
    }
    let builder = crate::machines::configure(builder)?;
    Ok(Some(with_scopes(builder).build().await?))
}

fn with_scopes(mut builder: SignInBuilder) -> SignInBuilder {
    let first = variable("SCOPES").unwrap_or_default();
    for scope in first.split_whitespace() {
        builder = builder.scope(scope, format!("Use the tools that need {scope}"));
    }
    if variable("FILLERS").is_some() {
        builder = builder.step_up_scope("even", "Use the even fillers");
        builder = builder.step_up_scope("odd", "Use the odd fillers");
    }
    if first.split_whitespace().any(|scope| scope == "admin") {
        return builder;
    }
    builder.step_up_scope("admin", "Do what only an administrator may")
}

pub(crate) fn routes(sign_in: Option<&SignIn>) -> Router {
    sign_in.map_or_else(Router::new, |sign_in| {
        sign_in
            .router()
            .route("/login", get(Html(LOGIN)).post(log_in))
            .route("/logout", get(log_out))
            .merge(single_page::routes())
    })
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|line| line.to_str().ok());
    let mut pairs = lines.flat_map(|line| line.split(';'));
    pairs.find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

async fn logged_in(headers: HeaderMap) -> Option<User> {
    let cookie = |name| cookie(&headers, name);
    Some(User::new(cookie("user")?).with_tenant(cookie("tenant").unwrap_or_default()))
}

#[derive(Deserialize)]
struct Return {
    next: String,
}

#[derive(Deserialize)]
struct Login {
    user: String,
}

async fn log_in(
    Query(Return { next }): Query<Return>,
    Form(Login { user }): Form<Login>,
) -> Result<impl IntoResponse, StatusCode> {
    if !next.starts_with("/oauth/") || !user.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(StatusCode::BAD_REQUEST);
    }
    let cookie = format!("user={user}; Path=/; HttpOnly; SameSite=Lax");
    Ok(([(SET_COOKIE, cookie)], Redirect::to(&next)))
}

async fn log_out(Query(Return { next }): Query<Return>) -> Result<impl IntoResponse, StatusCode> {
    if !next.starts_with("/oauth/") {
        return Err(StatusCode::BAD_REQUEST);
    }
    let cookies =
        ["user", "tenant"].map(|name| (SET_COOKIE, format!("{name}=; Path=/; Max-Age=0")));
    Ok((AppendHeaders(cookies), Redirect::to(&next)))
}
