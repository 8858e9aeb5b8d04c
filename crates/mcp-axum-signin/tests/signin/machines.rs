//! The client credentials grant.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::KeyPair;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_axum::auth::Verifier;
use mcp_axum::store::record::owner_of;
use mcp_axum_signin::{Client, Machine, User};
use serde_json::json;

use crate::support::*;

fn robot() -> Machine {
    Machine::new("robot")
        .secret("s3cret")
        .tenant("acme")
        .scopes(["read", "write"])
}

async fn token(app: &App, changes: Pairs<'_>) -> Reply {
    let form = [
        ("grant_type", "client_credentials"),
        ("client_id", "robot"),
        ("client_secret", "s3cret"),
    ];
    app.send("POST", "/oauth/token", &[], encode(&form, changes))
        .await
}

async fn is_advertised(app: &App) -> bool {
    let metadata = app.get("/.well-known/oauth-authorization-server", "").await;
    metadata.body.contains("client_credentials")
}

#[tokio::test]
async fn a_machine_gets_its_own_scopes_and_no_more() {
    let app = App::with(settings().machine(robot())).await;
    assert!(is_advertised(&app).await);
    let tokens = token(&app, &[]).await.ok();
    assert_eq!(tokens.json().get("refresh_token"), None);
    let who = app.verify(&tokens).await.unwrap();
    assert_eq!(
        (who.subject(), who.tenant(), who.client()),
        ("machine:robot", Some("acme"), Some("robot"))
    );
    for (asked, given) in [("", "read write"), ("read admin openid", "read")] {
        let tokens = token(&app, &[("scope", asked)]).await.ok();
        assert_eq!(
            [app.scopes(&tokens).await, tokens.text("scope")],
            [given; 2]
        );
    }
    for (change, status, error) in [
        (("scope", "admin"), 400, "invalid_scope"),
        (
            ("resource", "https://other.example/mcp"),
            400,
            "invalid_target",
        ),
        (("client_secret", "wrong"), 401, "invalid_client"),
        (("client_secret", ""), 401, "invalid_client"),
        (("client_id", "unknown"), 401, "invalid_client"),
        (("client_id", ""), 401, "invalid_client"),
    ] {
        assert_eq!(token(&app, &[change]).await.error(), (status, error.into()));
    }

    let off = App::new().await;
    assert!(!is_advertised(&off).await);
    assert_eq!(
        token(&off, &[]).await.text("error"),
        "unsupported_grant_type"
    );
}

#[tokio::test]
async fn only_a_client_that_the_app_names_is_a_machine() {
    let anyone = async |id: String| Ok::<_, String>(Some(Machine::new(id).secret("s3cret")));
    let confidential = Client::new("web", "Web", [CALLBACK]).secret("s3cret");
    let (app, host) = (
        App::with(settings().machines(anyone).client(confidential)).await,
        Host::start().await,
    );
    let asked = json!({"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "client_secret_post",
        "grant_types": ["authorization_code", "client_credentials"]});
    let registered = app.register(asked).await.ok();
    assert!(!registered.body.contains("client_credentials"));
    for (id, secret) in [
        (
            &*registered.text("client_id"),
            &*registered.text("client_secret"),
        ),
        (
            &host.publish("/client", json!({"grant_types": ["client_credentials"]})),
            "s3cret",
        ),
        ("web", "s3cret"),
        ("fixed", ""),
    ] {
        let reply = token(&app, &[("client_id", id), ("client_secret", secret)]).await;
        assert_eq!(reply.error(), (400, "unauthorized_client".into()));
    }
    assert_eq!(token(&app, &[("client_id", "a\0b")]).await.status, 401);
    app.authorize("alice", &[("client_id", "robot")])
        .await
        .assert_stops("redirect_uri");
}

#[tokio::test]
async fn a_machine_is_not_the_user_of_the_same_name() {
    let (machine, user) = (
        robot().subject("alice"),
        User::new("alice").with_tenant("acme"),
    );
    let app = App::with(settings().machine(machine.clone())).await;
    let (its, hers) = (token(&app, &[]).await, app.connect("alice@acme", &[]).await);
    let (it, she) = (
        app.verify(&its).await.unwrap(),
        app.verify(&hers).await.unwrap(),
    );
    assert_eq!((it.subject(), it.tenant()), (she.subject(), she.tenant()));
    assert!(it.is_machine() && !she.is_machine());
    assert_ne!(owner_of(Some(&it)), owner_of(Some(&she)));
    for (who, client) in [(&machine.user(), "robot"), (&user, "fixed")] {
        let apps = app.sign_in.connected_apps(who).await.unwrap();
        assert_eq!(
            Vec::from_iter(apps.iter().map(|app| &*app.client_id)),
            [client]
        );
    }
    app.sign_in.disconnect_all(&machine.user()).await.unwrap();
    token(&app, &[]).await.ok();
    assert!(app.verify(&its).await.is_err() && app.verify(&hers).await.is_ok());
}

#[tokio::test]
async fn a_machine_can_sign_and_each_assertion_works_once() {
    let (key, host) = (Key::new(), Host::start().await);
    host.reply("/keys", 200, &[], key.set());
    let der = STANDARD.encode(key.0.public_key().as_der().unwrap().as_ref());
    let pem = format!("-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----\n");
    let robot = || Machine::new("robot");
    for machine in [
        robot().jwks(key.set().to_string()),
        robot().jwks_url(host.url("/keys")),
        robot().public_key_pem(pem),
    ] {
        let app = App::with(settings().machine(machine)).await;
        let by = async |assertion: &str| {
            token(
                &app,
                &[
                    ("client_id", ""),
                    ("client_secret", ""),
                    ("client_assertion", assertion),
                ],
            )
            .await
            .status
        };
        let good = key.sign("robot", "JWT", json!({}));
        assert_eq!(token(&app, &[]).await.status, 401);
        assert_eq!(by(&Key::new().sign("robot", "JWT", json!({}))).await, 401);
        assert_eq!([by(&good).await, by(&good).await], [200, 401]);
    }
}

#[tokio::test]
async fn a_machine_lasts_as_long_as_the_app_finds_it() {
    let row = Machine::new("robot").secret_digest(Machine::digest_of("s3cret"));
    let table = Arc::new(Mutex::new(Ok(Some(row))));
    let found = table.clone();
    let settings = settings().machines(move |_| std::future::ready(found.lock().unwrap().clone()));
    let app = App::with(settings.token_lifetime(Duration::from_secs(1))).await;
    let who = app
        .verify(&token(&app, &[("scope", "read")]).await.ok())
        .await
        .unwrap();
    assert_eq!(who.scopes().count(), 0);
    assert_eq!(token(&app, &[("client_id", "ROBOT")]).await.status, 401);

    let webhook = app.sign_in.verifier().grant_of(&who).unwrap();
    tokio::time::sleep(Duration::from_millis(1100)).await;
    *table.lock().unwrap() = Err("the database is down");
    assert_eq!(token(&app, &[]).await.status, 503);
    assert!(webhook.is_active().await.is_err());
    *table.lock().unwrap() = Ok(None);
    assert_eq!(token(&app, &[]).await.status, 401);
    assert!(!webhook.is_active().await.unwrap());
}

#[tokio::test]
async fn the_processes_of_a_machine_do_not_push_each_other_out() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings().machine(robot())).await;
    let all = futures_util::future::join_all((0..150).map(|_| token(&app, &[]))).await;
    for tokens in &all {
        app.verify(tokens).await.unwrap();
    }
    assert_eq!(store.grants().await, 1);

    let revoke = [
        ("token", &*all[0].text("access_token")),
        ("client_id", "robot"),
        ("client_secret", "s3cret"),
    ];
    assert_eq!(app.post("/oauth/revoke", &revoke[..2]).await.status, 401);
    app.post("/oauth/revoke", &revoke).await.ok();
    assert!(app.verify(&all[0]).await.is_err());
}

#[tokio::test]
async fn an_outage_lets_no_stranger_revoke_a_machines_tokens() {
    let table = Arc::new(Mutex::new(Ok(Some(robot()))));
    let found = table.clone();
    let settings = settings().machines(move |_| std::future::ready(found.lock().unwrap().clone()));
    let app = App::with(settings).await;
    let tokens = token(&app, &[]).await.ok();
    let stolen = [("token", &*tokens.text("access_token"))];
    assert_eq!(app.post("/oauth/revoke", &stolen).await.status, 401);
    *table.lock().unwrap() = Err("the database is down");
    assert_eq!(app.post("/oauth/revoke", &stolen).await.status, 503);
    app.verify(&tokens).await.unwrap();
}

#[tokio::test]
async fn a_server_for_machines_alone_needs_no_login() {
    let app = App::with(unchecked().machine(robot())).await;
    app.verify(&token(&app, &[]).await).await.unwrap();
    let metadata = app
        .get("/.well-known/oauth-authorization-server", "")
        .await
        .json();
    assert_eq!(
        metadata["grant_types_supported"],
        json!(["client_credentials"])
    );
    assert_eq!(metadata.get("registration_endpoint"), None);
    app.authorize("alice", &[])
        .await
        .assert_stops("only for programs");
}

#[tokio::test]
async fn a_mistake_in_a_machine_names_its_fix() {
    let bare = || Machine::new("robot");
    for (machine, fix) in [
        (bare(), "exactly one of"),
        (robot().jwks("{}"), "exactly one of"),
        (bare().secret(""), "empty"),
        (bare().secret_digest("the secret itself"), "digest_of"),
        (bare().jwks("{}"), "`jwks`"),
        (bare().jwks_url("http://keys.example"), "https"),
        (robot().scopes(["wirte"]), "declare wirte"),
        (Machine::new("fixed").secret("s"), "given twice"),
    ] {
        let error = settings()
            .machine(machine)
            .build()
            .await
            .unwrap_err()
            .to_string();
        assert!(error.contains(fix), "{error}");
    }
}
