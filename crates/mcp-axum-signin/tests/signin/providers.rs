//! Logging in at one of several providers, or at a company's. The test plays each.

use std::sync::{Arc, Mutex};

use mcp_axum_signin::{Account, Company, CompanyQuery, SignInBuilder, Upstream, User};
use serde_json::json;

use crate::support::*;

/// One that leaves `iss` out of its replies.
async fn provider() -> Host {
    let host = Host::start().await;
    let metadata = json!({"issuer": host.origin, "authorization_endpoint": host.url("/auth"), "token_endpoint": host.url("/token")});
    host.reply("/.well-known/openid-configuration", 200, &[], metadata);
    host
}

fn upstream(host: &Host) -> Upstream {
    Upstream::openid(&host.origin).client("app", "secret")
}

type Table = Arc<Mutex<Vec<(&'static str, Company)>>>;

fn row(name: &'static str, tenant: &str, host: &Host) -> (&'static str, Company) {
    (
        name,
        Company::new(tenant, upstream(host)).allow_private_network(),
    )
}

fn with_companies(settings: SignInBuilder, table: &Table) -> SignInBuilder {
    let table = table.clone();
    let find = move |query| {
        let mut rows = table.lock().unwrap().clone().into_iter();
        let found = rows.find(|(name, _)| query == CompanyQuery::Name(name.to_string()));
        std::future::ready(Ok::<_, String>(found.map(|(_, company)| company)))
    };
    settings
        .companies(find, async |account: Account| User::new(account.subject()))
        .company_sign_in()
}

/// The page of choices, which follows the consent to the client.
async fn choices(app: &App) -> Reply {
    let consent = app.authorize("", &[]).await.ok();
    app.answer(&consent, "allow", &[]).await.ok()
}

async fn choose(app: &App, page: &Reply, choice: (&str, &str)) -> Reply {
    let form = [
        ("ticket", &*page.attribute("value")),
        ("decision", "allow"),
        choice,
    ];
    app.post(&page.attribute("action"), &form).await
}

fn cookie(reply: &Reply) -> &str {
    reply.header("set-cookie").split(';').next().unwrap()
}

/// Has `host` vouch for its user `u1`, who comes back to `callback`.
async fn come_back(app: &App, host: &Host, away: &Reply, callback: &str) -> Reply {
    let claims = json!({"sub": "u1", "aud": "app", "nonce": away.sent("nonce")});
    let id_token = Key::new().sign(&host.origin, "JWT", claims);
    host.reply(
        "/token",
        200,
        &[],
        json!({"access_token": "a", "id_token": id_token}),
    );
    let reply = encode(&[("code", "c"), ("state", &away.sent("state"))], &[]);
    app.get(&format!("{callback}?{reply}"), cookie(away)).await
}

/// Logs in, and gives the subject and tenant of the client's token.
async fn connect(app: &App, choice: (&str, &str), host: &Host, callback: &str) -> String {
    let away = choose(app, &choices(app).await, choice).await;
    assert!(away.header("location").starts_with(&host.url("/auth?")));
    assert_eq!(away.sent("redirect_uri"), format!("{ORIGIN}{callback}"));
    let page = come_back(app, host, &away, callback).await.ok();
    let code = app.answer(&page, "allow", &[]).await.sent("code");
    let who = app.verify(&app.redeem(&code, &[]).await).await.unwrap();
    format!("{}@{}", who.subject(), who.tenant().unwrap_or_default())
}

#[tokio::test]
async fn several_providers_stand_side_by_side() {
    let (one, two) = (provider().await, provider().await);
    let settings = base()
        .upstream(upstream(&one).name("One"), async |it: Account| {
            format!("one:{}", it.subject())
        })
        .upstream(upstream(&two).name("Two").id("two"), async |it: Account| {
            format!("two:{}", it.subject())
        });
    let app = App::with(settings).await;
    let page = choices(&app).await;
    assert!(page.body.contains(r#"value="id:">Continue with One"#));
    assert!(page.body.contains(r#"value="id:two">Continue with Two"#));
    assert_eq!(
        connect(&app, ("provider", "id:"), &one, "/oauth/callback").await,
        "one:u1@"
    );
    assert_eq!(
        connect(&app, ("provider", "id:two"), &two, "/oauth/callback/two").await,
        "two:u1@"
    );
}

#[tokio::test]
async fn a_person_logs_in_at_the_provider_that_their_company_has_now() {
    let (acme, globex, table) = (provider().await, provider().await, Table::default());
    let app = App::with(with_companies(base(), &table)).await;
    let unknown = choose(
        &app,
        &choices(&app).await,
        ("company", "\"><b>@acme.example"),
    )
    .await
    .ok();
    assert!(unknown.body.contains("No company") && !unknown.body.contains("<b>"));

    *table.lock().unwrap() = vec![
        row("acme.example", "acme", &acme),
        row("globex", "globex/eu 1", &globex),
    ];
    let (typed, callback) = (
        ("company", " Ann@ACME.example "),
        "/oauth/callback/company/acme",
    );
    assert_eq!(connect(&app, typed, &acme, callback).await, "u1@acme");
    let other = connect(
        &app,
        ("company", "Globex"),
        &globex,
        "/oauth/callback/company/globex%2Feu%201",
    );
    assert_eq!(other.await, "u1@globex/eu 1");

    let away = choose(&app, &app.get("/oauth/apps", "").await.ok(), typed).await;
    assert!(
        come_back(&app, &acme, &away, callback)
            .await
            .header("location")
            .starts_with("/oauth/apps?")
    );

    let away = choose(&app, &choices(&app).await, typed).await;
    table.lock().unwrap().clear();
    come_back(&app, &acme, &away, callback)
        .await
        .assert_stops("no longer offered");
}

#[tokio::test]
async fn a_customers_provider_is_never_sent_anothers_code() {
    let (acme, globex) = (provider().await, provider().await);
    let table =
        Table::new(vec![row("acme", "acme", &acme), row("globex", "globex", &globex)].into());
    let app = App::with(with_companies(base(), &table)).await;
    // Globex's provider sends the browser on to Acme's, which replies to Acme's redirect URI.
    let away = choose(&app, &choices(&app).await, ("company", "globex")).await;
    let reply = come_back(&app, &globex, &away, "/oauth/callback/company/acme").await;
    reply.assert_stops("not from the login provider");
    assert!(globex.requests("/token").is_empty() && acme.requests("/token").is_empty());
}

#[tokio::test]
async fn a_provider_that_is_broken_or_private_gets_503() {
    let (broken, private) = (Host::start().await, provider().await);
    let guarded = ("private", Company::new("private", upstream(&private)));
    let table = Table::new(vec![row("broken", "broken", &broken), guarded].into());
    let app = App::with(with_companies(base(), &table)).await;
    for name in ["broken", "private"] {
        let reply = choose(&app, &choices(&app).await, ("company", name)).await;
        assert_eq!(reply.status, 503);
        reply.assert_stops("cannot be reached");
    }
    assert!(
        private
            .requests("/.well-known/openid-configuration")
            .is_empty()
    );
}
