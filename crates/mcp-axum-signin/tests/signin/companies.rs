//! Identity assertions from a company's provider, which the test plays.

use std::time::Duration;

use mcp_axum_signin::{Account, Company, CompanyQuery, Machine, SignInBuilder, Upstream, User};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::*;

const GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const TYPE: &str = "oauth-id-jag+jwt";

struct Provider {
    host: Host,
    key: Key,
}

impl Provider {
    async fn start() -> Self {
        let (host, key) = (Host::start().await, Key::new());
        let metadata = json!({"issuer": host.origin, "jwks_uri": host.url("/keys")});
        host.reply("/.well-known/openid-configuration", 200, &[], metadata);
        host.reply("/keys", 200, &[], key.set());
        Self { host, key }
    }

    fn company(&self, tenant: &str) -> (String, Company) {
        let company = Company::new(tenant, Upstream::openid(&self.host.origin));
        (self.host.origin.clone(), company.allow_private_network())
    }

    fn assertion(&self, changes: Value) -> String {
        self.signed(&self.key, TYPE, changes)
    }

    fn signed(&self, key: &Key, typ: &str, changes: Value) -> String {
        let mut claims = json!({"sub": "alice", "client_id": "agent", "iat": now()});
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        key.sign(&self.host.origin, typ, claims)
    }
}

/// The app believes an assertion's claim `tenant`, as a careless one would.
fn trusting(companies: &[(String, Company)]) -> SignInBuilder {
    let companies = companies.to_vec();
    let find = move |query| {
        let found = companies
            .iter()
            .find(|(issuer, _)| query == CompanyQuery::Issuer(issuer.clone()));
        std::future::ready(Ok::<_, String>(found.map(|(_, company)| company.clone())))
    };
    let user = async |account: Account| {
        let user = User::new(account.subject())
            .with_tenant(account.claim("tenant").as_str().unwrap_or_default());
        match account.subject() {
            "stranger" => None,
            "guest" => Some(user.with_scopes(["read"])),
            _ => Some(user),
        }
    };
    settings()
        .machine(Machine::new("agent").secret("s3cret"))
        .companies(find, user)
}

async fn bring_with(app: &App, headers: Pairs<'_>, assertion: &str, changes: Pairs<'_>) -> Reply {
    let form = [
        ("grant_type", GRANT),
        ("assertion", assertion),
        ("client_id", "agent"),
        ("client_secret", "s3cret"),
    ];
    app.send("POST", "/oauth/token", headers, encode(&form, changes))
        .await
}

async fn bring(app: &App, assertion: &str) -> Reply {
    bring_with(app, &[], assertion, &[]).await
}

async fn acme() -> (App, Provider) {
    let provider = Provider::start().await;
    (
        App::with(trusting(&[provider.company("acme")])).await,
        provider,
    )
}

#[tokio::test]
async fn an_assertion_connects_its_user_with_no_page() {
    let (app, provider) = acme().await;
    let assertion = provider
        .assertion(json!({"resource": format!("{ORIGIN}/mcp"), "aud": [format!("{ORIGIN}/")]}));
    let tokens = bring(&app, &assertion).await.ok();
    assert_eq!(tokens.json().get("refresh_token"), None);
    let who = app.verify(&tokens).await.unwrap();
    assert_eq!(
        (who.subject(), who.tenant(), who.is_machine()),
        ("alice", Some("acme"), false)
    );

    let alice = User::new("alice").with_tenant("acme");
    let apps = app.sign_in.connected_apps(&alice).await.unwrap();
    assert!(app.sign_in.disconnect(&alice, &apps[0].id).await.unwrap());
    assert!(app.verify(&tokens).await.is_err());

    for (app, is_on) in [(app, true), (App::new().await, false)] {
        let metadata = app
            .get("/.well-known/oauth-authorization-server", "")
            .await
            .body;
        assert_eq!(
            [
                metadata.contains(GRANT),
                metadata.contains("grant-profile:id-jag")
            ],
            [is_on; 2]
        );
        assert_eq!(
            bring(&app, "x").await.text("error") == "unsupported_grant_type",
            !is_on
        );
    }
}

#[tokio::test]
async fn a_token_has_only_what_the_provider_and_the_app_allow() {
    let (app, provider) = acme().await;
    for (claims, asked, given) in [
        (json!({}), "", "read"),
        (json!({}), "read admin", "read"),
        (json!({"scope": "write admin other"}), "", "write admin"),
        (json!({"scope": ["read", "write"]}), "write admin", "write"),
        (json!({"scope": "other"}), "", ""),
        (json!({"authorization_details": []}), "", ""),
        (json!({"scope": "read write", "sub": "guest"}), "", "read"),
    ] {
        let tokens = bring_with(&app, &[], &provider.assertion(claims), &[("scope", asked)])
            .await
            .ok();
        assert_eq!(tokens.text("scope"), given);
        assert_eq!(
            app.verify(&tokens).await.unwrap().scopes().count(),
            given.split_whitespace().count()
        );
    }
}

#[tokio::test]
async fn an_assertion_for_anyone_or_anything_else_is_refused() {
    let (app, provider) = acme().await;
    let mut wrong = vec![
        provider.signed(&Key::new(), TYPE, json!({})),
        provider.signed(&provider.key, "JWT", json!({})),
        provider.signed(&provider.key, "at+jwt", json!({})),
        Provider::start().await.assertion(json!({})),
        "x".into(),
    ];
    let changes = [
        json!({"aud": "https://other.example"}),
        json!({"aud": [ORIGIN, "https://other.example"]}),
        json!({"resource": "https://other.example/mcp"}),
        json!({"client_id": "other"}),
        json!({"client_id": null, "azp": "agent"}),
        json!({"exp": now() - 1}),
        json!({"exp": now() + 86_400}),
        json!({"iat": now() + 600}),
        json!({"iat": null}),
        json!({"jti": null}),
        json!({"sub": null}),
        json!({"sub": "stranger"}),
    ];
    wrong.extend(changes.map(|changes| provider.assertion(changes)));
    for (place, assertion) in wrong.iter().enumerate() {
        assert_eq!(
            bring(&app, assertion).await.error(),
            (400, "invalid_grant".into()),
            "{place}"
        );
    }
}

#[tokio::test]
async fn only_a_client_that_the_provider_can_name_brings_an_assertion() {
    let (app, provider) = acme().await;
    let asked = json!({"redirect_uris": [CALLBACK]});
    for (id, error) in [
        ("agent", Some("invalid_client")),
        ("fixed", Some("unauthorized_client")),
        (
            &app.register(asked).await.text("client_id"),
            Some("unauthorized_client"),
        ),
        (&provider.host.publish("/client", json!({})), None),
    ] {
        let assertion = provider.assertion(json!({"client_id": id}));
        let reply = bring_with(
            &app,
            &[],
            &assertion,
            &[("client_id", id), ("client_secret", "")],
        )
        .await;
        assert_eq!(reply.json()["error"].as_str(), error);
    }
}

#[tokio::test]
async fn an_assertion_is_not_replayed_while_its_token_is_young() {
    let (app, provider) = acme().await;
    let assertion = provider.assertion(json!({"exp": now() + 3600}));
    bring(&app, &assertion).await.ok();
    assert!(bring(&app, &assertion).await.body.contains("used before"));
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(8 * 60)).await;
    tokio::time::resume();
    bring(&app, &assertion).await.ok();
}

#[tokio::test]
async fn a_bound_assertion_needs_a_proof_by_its_key() {
    let ((app, provider), key) = (acme().await, Key::new());
    let assertion = provider.assertion(json!({"cnf": {"jkt": key.thumbprint()}}));
    let with = async |key: &Key| {
        bring_with(&app, &[("dpop", &key.proof(json!({})))], &assertion, &[]).await
    };
    assert_eq!(bring(&app, &assertion).await.text("error"), "invalid_grant");
    assert_eq!(with(&Key::new()).await.text("error"), "invalid_grant");
    assert_eq!(with(&key).await.text("token_type"), "DPoP");
}

#[tokio::test]
async fn one_companys_provider_cannot_name_anothers_people() {
    let (acme, globex) = (Provider::start().await, Provider::start().await);
    let app = App::with(trusting(&[acme.company("acme"), globex.company("globex")])).await;
    for changes in [json!({"tenant": "acme"}), json!({"iss": acme.host.origin})] {
        assert_eq!(
            bring(&app, &globex.assertion(changes)).await.text("error"),
            "invalid_grant"
        );
    }
    for (provider, tenant) in [(&acme, "acme"), (&globex, "globex")] {
        let tokens = bring(&app, &provider.assertion(json!({"jti": "the same"}))).await;
        assert_eq!(app.verify(&tokens).await.unwrap().tenant(), Some(tenant));
    }
}

#[tokio::test]
async fn an_account_that_the_app_does_not_know_stores_nothing() {
    let (store, provider) = (Watched::default(), Provider::start().await);
    let app = App::on(store.clone(), trusting(&[provider.company("acme")])).await;
    let (proof, assertion) = (
        Key::new().proof(json!({})),
        provider.assertion(json!({"sub": "stranger"})),
    );
    let reply = bring_with(&app, &[("dpop", &proof)], &assertion, &[]).await;
    assert!(reply.body.contains("no access"));
    assert!(store.writes.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_new_key_works_at_once() {
    let (app, mut provider) = acme().await;
    for _ in 0..2 {
        provider.key = Key::new();
        provider.host.reply("/keys", 200, &[], provider.key.set());
        bring(&app, &provider.assertion(json!({}))).await.ok();
    }
}

#[tokio::test]
async fn a_customers_url_on_a_private_address_is_not_called() {
    let provider = Provider::start().await;
    let issuers = [
        provider.host.origin.clone(),
        provider
            .host
            .origin
            .replace("http://127.0.0.1", "https://localhost"),
    ];
    let companies = issuers.clone().map(|issuer| {
        (
            issuer.clone(),
            Company::new("acme", Upstream::openid(issuer)),
        )
    });
    let app = App::with(trusting(&companies)).await;
    for issuer in issuers {
        assert_eq!(
            bring(&app, &provider.assertion(json!({"iss": issuer})))
                .await
                .status,
            503
        );
    }
    assert!(
        provider
            .host
            .requests("/.well-known/oauth-authorization-server")
            .is_empty()
    );
}

#[tokio::test]
async fn a_silent_provider_delays_only_its_own_people() {
    let (good, silent) = (
        Provider::start().await,
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    let issuer = format!("http://{}", silent.local_addr().unwrap());
    let company = Company::new("globex", Upstream::openid(&issuer)).allow_private_network();
    let app = App::with(trusting(&[good.company("acme"), (issuer.clone(), company)])).await;
    let waiting: Vec<_> = (0..100)
        .map(|_| {
            let (app, assertion) = (app.clone(), good.assertion(json!({"iss": issuer})));
            tokio::spawn(async move { bring(&app, &assertion).await })
        })
        .collect();
    let connection = silent.accept().await.unwrap();
    bring(&app, &good.assertion(json!({}))).await.ok();
    assert!(waiting.iter().all(|request| !request.is_finished()));

    drop((connection, silent));
    for request in waiting {
        assert_eq!(
            request.await.unwrap().error(),
            (503, "temporarily_unavailable".into())
        );
    }
    bring(&app, &good.assertion(json!({}))).await.ok();
}
