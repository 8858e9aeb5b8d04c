//! Access tokens and their keys.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use futures_util::future::join_all;
use mcp_axum::auth::Verifier;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, Principal, Tool};
use mcp_axum_oauth::{Issuer, OAuth};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_token_calls_tools_as_its_user() {
    let app = App::new().await;
    let whoami = async |who: Principal| {
        assert!(who.claims::<Value>().unwrap()["iat"].is_u64());
        format!(
            "{} {} {:?} {:?}",
            who.issuer(),
            who.subject(),
            who.tenant(),
            who.client()
        )
    };
    let tools = McpRouter::new()
        .tool(Tool::new("whoami", "Who.", whoami).scope("read"))
        .tool(Tool::new("admin", "Admin.", async || "done").scope("admin"));
    let mcp = Mcp::builder("app", "1")
        .auth(app.sign_in.verifier())
        .build(tools)
        .unwrap();
    let client =
        TestClient::new(&mcp).token(&app.connect("alice@acme", &[]).await.text("access_token"));
    assert_eq!(
        client.call("whoami", json!({})).await.text(),
        r#"https://app.example alice Some("acme") Some("fixed")"#
    );
    assert_eq!(client.call("admin", json!({})).await.status(), 403);
}

#[tokio::test]
async fn a_changed_or_foreign_token_is_refused() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    let tokens = app.connect("alice", &[]).await;
    app.verify(&tokens).await.unwrap();
    let token = tokens.text("access_token");
    let [header, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else {
        panic!()
    };
    let edit = |part, from, to| {
        BASE64.encode(
            String::from_utf8(BASE64.decode(part).unwrap())
                .unwrap()
                .replace(from, to),
        )
    };
    for forged in [
        format!("{header}.{}.{signature}", edit(claims, "alice", "admin")),
        format!("{}.{claims}.", edit(header, "ES256", "none")),
        format!("{}.{claims}.{signature}", edit(header, "ES256", "HS256")),
        tokens.text("refresh_token"),
        String::new(),
    ] {
        assert!(
            !app.sign_in
                .verifier()
                .verify(&forged)
                .await
                .unwrap_err()
                .is_unavailable()
        );
    }
    let neighbour = App::on(store, settings().resource("https://app.example/other")).await;
    neighbour.assert_ended(&tokens).await;
}

#[tokio::test]
async fn a_token_expires() {
    let app = App::with(settings().token_lifetime(Duration::from_secs(2))).await;
    let tokens = app.connect("alice", &[]).await;
    let end = app.verify(&tokens).await.unwrap().expires_at().unwrap();
    let left = end
        .duration_since(std::time::SystemTime::now())
        .unwrap_or_default();
    assert!(left <= Duration::from_secs(3));
    tokio::time::sleep(left + Duration::from_millis(20)).await;
    assert_eq!(
        app.verify(&tokens).await.unwrap_err().to_string(),
        "the token has expired"
    );
}

#[tokio::test]
async fn keys_rotate_and_outlive_the_instance_that_made_them() {
    let store = Watched::default();
    let other = App::on(store.clone(), settings()).await;
    let maker = App::on(
        store.clone(),
        settings().key_lifetime(Duration::from_millis(1)),
    )
    .await;
    let mut issued = Vec::new();
    for _ in 0..3 {
        tokio::time::sleep(Duration::from_millis(2)).await;
        issued.push(maker.connect("alice", &[]).await);
        other.verify(issued.last().unwrap()).await.unwrap();
    }
    drop(maker);

    let restarted = App::on(store, settings()).await;
    let published = restarted.get("/oauth/jwks", "").await;
    assert_eq!(published.json()["keys"].as_array().unwrap().len(), 3);
    let outsider =
        OAuth::builder("https://app.example/mcp").issuer(Issuer::new(ORIGIN).jwks(published.body));
    let outsider = outsider.build_lazy().unwrap();
    for tokens in &issued {
        outsider.verify(&tokens.text("access_token")).await.unwrap();
        restarted.verify(tokens).await.unwrap();
        restarted.refresh(tokens, &[]).await.ok();
    }
}

#[tokio::test]
async fn made_up_keys_share_their_reads_of_the_store() {
    let store = Watched::default();
    let verifier = App::on(store.clone(), settings()).await.sign_in.verifier();
    let header = |n| BASE64.encode(json!({"alg": "ES256", "kid": format!("k{n}")}).to_string());
    let tokens: Vec<_> = (0..200).map(|n| format!("{}.e30.AA", header(n))).collect();
    let outcomes = join_all(tokens.iter().map(|token| verifier.verify(token))).await;
    assert!(
        outcomes
            .iter()
            .all(|outcome| outcome.as_ref().is_err_and(|why| !why.is_unavailable()))
    );
    assert!(store.reads.load(SeqCst) < 20, "{:?}", store.reads);
}

#[tokio::test(start_paused = true)]
async fn a_check_that_is_under_way_does_not_outlast_a_revocation() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    let tokens = app.connect("alice", &[]).await;
    app.verify(&tokens).await.unwrap();
    tokio::time::advance(Duration::from_secs(5)).await;

    store.lags.store(true, SeqCst);
    let form = [("token", &*tokens.text("refresh_token"))];
    let (late, revoked) = tokio::join!(app.verify(&tokens), app.post("/oauth/revoke", &form));
    assert!(late.is_ok() && revoked.status == 200);
    app.assert_ended(&tokens).await;
}
