//! Opaque tokens.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_axum::auth::Verifier;
use mcp_axum_oauth::{ClientCredentials, Introspection, Issuer, OAuth};
use serde_json::{Value, json};

use crate::support::*;

fn settings() -> Introspection {
    Introspection::new(ClientCredentials::basic("orders api", "p:ss+%"))
}

async fn start(settings: Introspection) -> (Server, OAuth) {
    let server = Server::issuer(&Signer::named("k")).await;
    let oauth = trusting(Issuer::new(&server.url).introspection(settings)).await;
    answer(&server, json!({}));
    (server, oauth)
}

fn answer(server: &Server, changes: Value) {
    server.serve(
        "/introspect",
        changed(
            claims(&server.url, json!({"active": true, "token_type": "Bearer"})),
            changes,
        ),
    );
}

#[tokio::test]
async fn an_active_token_gives_its_principal_without_the_token() {
    let (server, oauth) = start(settings()).await;
    let token = "a+b&token=c/==";
    answer(
        &server,
        json!({"scope": "read", "client_id": "app", "jti": token}),
    );
    let who = oauth.verify(token).await.unwrap();
    assert_eq!(
        (who.subject(), who.client(), who.has_scope("read")),
        ("alice", Some("app"), true)
    );
    assert!(!who.claims::<Value>().unwrap().to_string().contains(token));

    let request = server.last();
    assert_eq!(request.form["token"], token);
    assert_eq!(
        request.headers["authorization"],
        format!("Basic {}", STANDARD.encode("orders+api:p%3Ass%2B%25"))
    );
}

#[tokio::test]
async fn credentials_can_go_in_the_body() {
    let (server, oauth) = start(Introspection::new(ClientCredentials::post("id", "s&cret"))).await;
    oauth.verify("opaque").await.unwrap();
    let request = server.last();
    assert_eq!(
        (&*request.form["client_id"], &*request.form["client_secret"]),
        ("id", "s&cret")
    );
    assert!(!request.headers.contains_key("authorization"));
}

#[tokio::test]
async fn an_active_token_is_still_checked() {
    let (server, oauth) = start(settings()).await;
    for (changes, cause) in [
        (json!({"active": false}), "revoked"),
        (json!({"aud": null}), "no audience"),
        (json!({"aud": "https://other.example"}), "audience is not"),
        (json!({"iss": ISSUER}), "issuer"),
        (json!({"exp": now() - 1}), "expired"),
        (
            json!({"token_type": "refresh_token"}),
            "not an access token",
        ),
        (json!({"cnf": {"jkt": "thumbprint"}}), "bound"),
        (
            json!({"sub": null, "username": "alice", "client_id": "app"}),
            "no subject",
        ),
    ] {
        answer(&server, changes);
        assert_refused(oauth.verify(cause).await, cause);
    }
}

#[tokio::test]
async fn a_client_that_acts_for_itself_is_the_subject() {
    let (server, oauth) = start(settings()).await;
    answer(
        &server,
        json!({"sub": null, "iss": null, "exp": null, "client_id": "cron"}),
    );
    assert_eq!(oauth.verify("opaque").await.unwrap().subject(), "cron");
}

#[tokio::test]
async fn revocation_takes_effect_within_the_cache_time() {
    let (server, oauth) = start(settings()).await;
    oauth.verify("opaque").await.unwrap();
    answer(&server, json!({"active": false}));
    skip(20).await;
    oauth.verify("opaque").await.unwrap();
    skip(11).await;
    for _ in 0..3 {
        assert_refused(oauth.verify("opaque").await, "revoked");
    }
    assert_eq!(server.hits("/introspect"), 2);
}

#[tokio::test]
async fn with_no_cache_time_revocation_is_immediate() {
    let (server, oauth) = start(settings().cache_for(Duration::ZERO)).await;
    oauth.verify("opaque").await.unwrap();
    answer(&server, json!({"active": false}));
    assert_refused(oauth.verify("opaque").await, "revoked");
}

#[tokio::test]
async fn concurrent_callers_share_one_request() {
    let (server, oauth) = start(settings()).await;
    assert!(
        verify_all(&oauth, vec!["opaque".to_owned(); 50])
            .await
            .iter()
            .all(Result::is_ok)
    );
    assert_eq!(server.hits("/introspect"), 1);
}

#[tokio::test]
async fn requests_in_flight_are_bounded() {
    let server = Server::issuer(&Signer::named("k")).await;
    let oauth = trusting(
        Issuer::new(&server.url)
            .introspection(settings())
            .timeout(Duration::from_secs(60)),
    )
    .await;
    answer(&server, json!({}));
    let silence = server.hold().await;
    let watch = async {
        eventually(async || server.hits("/introspect") >= 64).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        assert_eq!(server.hits("/introspect"), 64);
        drop(silence);
    };
    let (outcomes, ()) = tokio::join!(verify_all(&oauth, (0..100).map(|n| n.to_string())), watch);
    assert!(outcomes.iter().all(Result::is_ok));
}

#[tokio::test]
async fn an_issuer_that_cannot_answer_is_not_the_tokens_fault() {
    let (server, oauth) = start(settings()).await;
    for (failure, cause) in [
        (Canned::new(500, ""), "500"),
        (Canned::new(401, json!({"error": "invalid_client"})), "401"),
        (
            Canned::new(307, "").header("location", "/elsewhere"),
            "redirects",
        ),
        (Canned::new(200, "<html>"), "JSON object"),
        (
            claims(&server.url, json!({"active": "true"})).into(),
            "`active`",
        ),
    ] {
        server.serve("/introspect", failure);
        assert_unavailable(oauth.verify("opaque").await, cause);
    }
    answer(&server, json!({}));
    oauth.verify("opaque").await.unwrap();
}

#[tokio::test]
async fn jwts_are_sent_only_to_their_own_issuer_and_only_on_request() {
    let signer = Signer::named("k");
    let server = Server::issuer(&signer).await;
    answer(&server, json!({"active": false}));
    let (own, foreign) = (
        signer.sign(claims(&server.url, json!({}))),
        signer.sign(claims(ISSUER, json!({}))),
    );

    trusting(Issuer::new(&server.url).introspection(settings()))
        .await
        .verify(&own)
        .await
        .unwrap();
    let oauth = trusting(Issuer::new(&server.url).introspection(settings().including_jwts())).await;
    assert_refused(oauth.verify(&foreign).await, "issuer is not trusted");
    assert_eq!(server.hits("/introspect"), 0);
    assert_refused(oauth.verify(&own).await, "revoked");
    assert_eq!(server.hits("/jwks"), 1);
}

#[tokio::test]
async fn a_stream_ends_when_the_issuer_calls_its_token_inactive() {
    let (server, oauth) = start(settings()).await;
    let builder = mcp_axum::Mcp::builder("app", "1").auth(oauth);
    let mcp = builder.build(mcp_axum::McpRouter::new()).unwrap();
    let client = mcp_axum::testing::TestClient::new(&mcp).token("opaque");
    let wanted = json!({"notifications": {"toolsListChanged": true}});
    let mut stream = client.open("subscriptions/listen", wanted).await;
    stream.next().await.unwrap();

    server.serve("/introspect", Canned::new(500, ""));
    skip(31).await;
    let mut next = async |time| tokio::time::timeout(time, stream.next()).await;
    assert!(next(Duration::from_millis(300)).await.is_err());
    answer(&server, json!({"active": false}));
    skip(3).await;
    let last = next(Duration::from_secs(5)).await.unwrap().unwrap();
    assert_mentions(last["error"]["message"].as_str().unwrap(), "revoked");
}
