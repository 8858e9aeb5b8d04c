//! Key rotation and outages, with the default times.

use mcp_axum::auth::Verifier;
use mcp_axum_oauth::OAuth;
use serde_json::json;

use crate::support::*;

struct Setup {
    old: Signer,
    new: Signer,
    server: Server,
    oauth: OAuth,
}

impl Setup {
    async fn start() -> Self {
        let (old, new) = (Signer::named("old"), Signer::named("new"));
        let server = Server::issuer(&old).await;
        let oauth = OAuth::discover(&server.url, RESOURCE).await.unwrap();
        // Lets the background task set its timer.
        tokio::task::yield_now().await;
        Self {
            old,
            new,
            server,
            oauth,
        }
    }

    /// A different token each time, since ECDSA signatures are random.
    fn token(&self, signer: &Signer) -> String {
        signer.sign(claims(&self.server.url, json!({})))
    }

    fn fetches(&self) -> usize {
        self.server.hits("/jwks")
    }
}

#[tokio::test]
async fn callers_with_a_new_key_share_one_fetch() {
    let it = Setup::start().await;
    it.server.serve("/jwks", key_set(&[&it.old, &it.new]));
    let outcomes = verify_all(&it.oauth, (0..50).map(|_| it.token(&it.new))).await;
    assert!(outcomes.iter().all(Result::is_ok));
    assert_eq!(it.fetches(), 2);
}

#[tokio::test]
async fn unknown_keys_cause_one_fetch_in_each_cooldown() {
    let it = Setup::start().await;
    for expected in [2, 3] {
        for n in 0..20 {
            let token = it.new.sign_with(
                json!({"kid": n.to_string()}),
                claims(&it.server.url, json!({})),
            );
            match n {
                0 => assert_refused(it.oauth.verify(&token).await, "not signed by a key"),
                _ => assert_unavailable(it.oauth.verify(&token).await, ""),
            }
        }
        assert_eq!(it.fetches(), expected);
        skip(6).await;
    }
}

#[tokio::test]
async fn a_key_that_is_published_during_a_cooldown_costs_no_client_its_token() {
    let it = Setup::start().await;
    let stranger = Signer::named("stranger");
    assert_refused(it.oauth.verify(&it.token(&stranger)).await, "not signed");
    it.server.serve("/jwks", key_set(&[&it.old, &it.new]));
    let token = it.token(&it.new);
    assert_unavailable(it.oauth.verify(&token).await, "");

    // The last fetch would have had the key of a token this old.
    let old = stranger.sign(claims(&it.server.url, json!({"iat": 1_700_000_000})));
    assert_refused(it.oauth.verify(&old).await, "not signed");
    skip(6).await;
    it.oauth.verify(&token).await.unwrap();
}

#[tokio::test]
async fn a_bad_signature_under_a_known_key_causes_no_fetch() {
    let it = Setup::start().await;
    assert_refused(
        it.oauth.verify(&it.token(&Signer::named("old"))).await,
        "signature is wrong",
    );
    assert_eq!(it.fetches(), 1);
}

#[tokio::test]
async fn a_pending_fetch_outlives_its_caller_and_delays_no_known_key() {
    let it = Setup::start().await;
    it.server.serve("/jwks", key_set(&[&it.old, &it.new]));
    let silence = it.server.hold().await;
    let token = it.token(&it.new);
    tokio::select! {
        outcome = it.oauth.verify(&token) => panic!("answered without the key: {outcome:?}"),
        () = eventually(async || it.fetches() == 2) => {}
    }
    it.oauth.verify(&it.token(&it.old)).await.unwrap();
    drop(silence);
    it.oauth.verify(&token).await.unwrap();
    assert_eq!(it.fetches(), 2);
}

#[tokio::test]
async fn a_withdrawn_key_takes_its_cached_tokens_with_it() {
    for replacement in [Signer::named("new"), Signer::named("old")] {
        let it = Setup::start().await;
        let token = it.token(&it.old);
        it.oauth.verify(&token).await.unwrap();
        it.server.serve("/jwks", key_set(&[&replacement]));
        skip(290).await;
        it.oauth.verify(&token).await.unwrap();
        skip(11).await;
        eventually(async || it.oauth.verify(&token).await.is_err()).await;
        assert_refused(it.oauth.verify(&token).await, "sign");
        it.oauth.verify(&it.token(&replacement)).await.unwrap();
    }
}

#[tokio::test]
async fn a_key_can_be_withdrawn_after_refreshes_that_kept_it() {
    let it = Setup::start().await;
    let token = it.token(&it.old);
    it.oauth.verify(&token).await.unwrap();
    it.server.serve("/jwks", key_set(&[&it.old, &it.new]));
    it.oauth.verify(&it.token(&it.new)).await.unwrap();

    it.server.serve("/jwks", json!({"keys": []}));
    skip(301).await;
    eventually(async || it.oauth.verify(&token).await.is_err()).await;
    assert_unavailable(it.oauth.verify(&token).await, "no key in");
}

#[tokio::test]
async fn known_keys_last_through_an_outage_for_the_grace_time() {
    for outage in [
        Canned::new(503, ""),
        Canned::new(200, "<html>"),
        json!({"error": "busy"}).into(),
    ] {
        let it = Setup::start().await;
        let cached = it.token(&it.old);
        it.oauth.verify(&cached).await.unwrap();
        it.server.serve("/jwks", outage);

        skip(300 + 3500).await;
        assert_unavailable(it.oauth.verify(&it.token(&it.new)).await, "");
        it.oauth.verify(&it.token(&it.old)).await.unwrap();

        skip(101).await;
        assert_unavailable(it.oauth.verify(&cached).await, "");
        assert_unavailable(it.oauth.verify(&it.token(&it.old)).await, "");

        it.server.serve("/jwks", key_set(&[&it.old]));
        skip(6).await;
        eventually(async || it.oauth.verify(&cached).await.is_ok()).await;
    }
}

#[tokio::test]
async fn failed_fetches_are_rate_limited_too() {
    let it = Setup::start().await;
    it.server.serve("/jwks", Canned::new(500, ""));
    for _ in 0..20 {
        assert_unavailable(it.oauth.verify(&it.token(&it.new)).await, "500");
    }
    assert_eq!(it.fetches(), 2);
}

#[tokio::test]
async fn the_background_task_ends_with_the_verifier() {
    let Setup { server, oauth, .. } = Setup::start().await;
    drop(oauth);
    skip(301).await;
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    assert_eq!(server.hits("/jwks"), 1);
}
