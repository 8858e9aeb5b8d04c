//! Tokens that are bound to the client's key.

use mcp_axum::auth::Verifier;
use serde_json::{Value, json};

use crate::support::*;

async fn connect(app: &App, key: &Key) -> Reply {
    let code = app.code("alice", &[]).await;
    app.redeem_with(&[("dpop", &key.proof(json!({})))], &code, &[])
        .await
        .ok()
}

async fn refresh(app: &App, tokens: &Reply, proof: &str) -> Reply {
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &*tokens.text("refresh_token")),
    ];
    app.send(
        "POST",
        "/oauth/token",
        &[("dpop", proof)],
        encode(&form, &[]),
    )
    .await
}

async fn key_of(app: &App, tokens: &Reply) -> Option<Value> {
    assert_eq!(tokens.text("token_type"), "DPoP");
    let (verifier, token) = (app.sign_in.verifier(), tokens.text("access_token"));
    let who = verifier.verify_bound(&token).await.ok()?;
    assert!(verifier.cached(&token).is_none());
    assert!(
        verifier
            .verify(&token)
            .await
            .unwrap_err()
            .to_string()
            .contains("bound to a key")
    );
    Some(who.claims::<Value>().unwrap()["cnf"]["jkt"].take())
}

#[tokio::test]
async fn a_stolen_refresh_token_needs_its_key() {
    let (app, key) = (App::new().await, Key::new());
    let tokens = connect(&app, &key).await;
    assert_eq!(key_of(&app, &tokens).await.unwrap(), key.thumbprint());
    for stolen in [
        app.refresh(&tokens, &[]).await,
        refresh(&app, &tokens, &Key::new().proof(json!({}))).await,
    ] {
        assert_eq!(stolen.error(), (400, "invalid_grant".into()));
    }
    let next = refresh(&app, &tokens, &key.proof(json!({}))).await.ok();
    assert_eq!(key_of(&app, &next).await.unwrap(), key.thumbprint());

    app.post("/oauth/revoke", &[("token", &next.text("access_token"))])
        .await
        .ok();
    assert_eq!(key_of(&app, &tokens).await, None);
}

#[tokio::test]
async fn a_bad_or_used_proof_gets_no_token_and_spends_nothing() {
    let (store, key) = (Watched::default(), Key::new());
    let (one, other) = (
        App::on(store.clone(), settings()).await,
        App::on(store.clone(), settings()).await,
    );
    let (tokens, used) = (connect(&one, &key).await, key.proof(json!({})));
    let tokens = refresh(&one, &tokens, &used).await.ok();
    for proof in [
        used,
        "x".into(),
        key.proof(json!({"htu": format!("{ORIGIN}/mcp")})),
        key.proof(json!({"iat": now() - 600})),
    ] {
        assert_eq!(
            refresh(&other, &tokens, &proof).await.error(),
            (400, "invalid_dpop_proof".into())
        );
    }
    refresh(&other, &tokens, &key.proof(json!({}))).await.ok();

    let writes = store.writes.lock().unwrap().len();
    let stranger = one
        .redeem_with(&[("dpop", &key.proof(json!({})))], "made-up", &[])
        .await;
    assert_eq!(stranger.status, 400);
    assert_eq!(store.writes.lock().unwrap().len(), writes);
}

#[tokio::test]
async fn a_code_can_be_bound_to_a_key() {
    let (app, key) = (App::new().await, Key::new());
    let code = app.code("alice", &[("dpop_jkt", &key.thumbprint())]).await;
    let redeem = async |key: &Key| {
        app.redeem_with(&[("dpop", &key.proof(json!({})))], &code, &[])
            .await
    };
    assert_eq!(app.redeem(&code, &[]).await.text("error"), "invalid_grant");
    assert_eq!(redeem(&Key::new()).await.text("error"), "invalid_grant");
    redeem(&key).await.ok();
}

#[tokio::test]
async fn a_thief_who_binds_a_bearer_grant_does_not_keep_it() {
    let (app, thief) = (App::new().await, Key::new());
    let tokens = app.connect("alice", &[]).await;
    assert_eq!(tokens.text("token_type"), "Bearer");
    let stolen = refresh(&app, &tokens, &thief.proof(json!({}))).await.ok();
    assert!(key_of(&app, &stolen).await.is_some());
    assert_eq!(
        app.refresh(&tokens, &[]).await.text("error"),
        "invalid_grant"
    );
    assert_eq!(key_of(&app, &stolen).await, None);
}

#[tokio::test]
async fn proofs_can_be_required_or_turned_off() {
    let advertised = async |app: &App| {
        let metadata = app.get("/.well-known/oauth-authorization-server", "").await;
        let resource = json!(app.sign_in.verifier().protected_resource()).to_string();
        (
            metadata.body.contains("dpop"),
            resource.matches("dpop").count(),
        )
    };
    assert_eq!(advertised(&App::new().await).await, (true, 1));

    let strict = App::with(settings().require_dpop()).await;
    assert_eq!(advertised(&strict).await, (true, 2));
    let code = strict.code("alice", &[]).await;
    assert!(
        strict
            .redeem(&code, &[])
            .await
            .body
            .contains("only for a DPoP proof")
    );
    assert_eq!(
        connect(&strict, &Key::new()).await.text("token_type"),
        "DPoP"
    );

    let off = App::with(settings().without_dpop()).await;
    assert_eq!(advertised(&off).await, (false, 0));
    off.verify(&connect(&off, &Key::new()).await).await.unwrap();
}
