//! Token exchange.

use std::time::Duration;

use axum::extract::FromRequestParts;
use http::{Request, StatusCode};
use mcp_axum::auth::{Principal, Verifier};
use mcp_axum_oauth::{ClientCredentials, OAuth, SubjectToken, TokenExchange, TokenExchangeBuilder};
use serde_json::{Value, json};

use crate::support::*;

struct Setup {
    signer: Signer,
    server: Server,
    oauth: OAuth,
    billing: TokenExchange,
}

fn settings(issuer: &str) -> TokenExchangeBuilder {
    TokenExchange::builder(issuer, ClientCredentials::basic("orders", "secret"))
}

impl Setup {
    async fn start() -> Self {
        let signer = Signer::named("k");
        let server = Server::issuer(&signer).await;
        let oauth = trusting(mcp_axum_oauth::Issuer::new(&server.url).tenant_claim("tenant")).await;
        let billing = settings(&server.url)
            .audience("billing")
            .scopes(["invoices:read", "b"])
            .build()
            .unwrap();
        let it = Self {
            signer,
            server,
            oauth,
            billing,
        };
        it.grant(json!({}));
        it
    }

    fn grant(&self, changes: Value) {
        self.server.serve(
            "/token",
            changed(
                json!({"access_token": "for-billing", "token_type": "bearer", "expires_in": 600}),
                changes,
            ),
        );
    }

    async fn caller(&self, changes: Value) -> SubjectToken {
        subject_token(
            &self.oauth,
            &self.signer.sign(claims(&self.server.url, changes)),
        )
        .await
    }
}

#[tokio::test]
async fn the_callers_token_is_traded_for_a_downstream_one() {
    let it = Setup::start().await;
    let own = it.signer.sign(claims(&it.server.url, json!({})));
    let token = it
        .billing
        .token(&subject_token(&it.oauth, &own).await)
        .await
        .unwrap();
    assert_eq!(token.secret(), "for-billing");
    assert_eq!(token.header_value(), "Bearer for-billing");
    assert!(token.header_value().is_sensitive());
    let expected = json!({
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
        "subject_token": own,
        "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "requested_token_type": "urn:ietf:params:oauth:token-type:access_token",
        "audience": "billing",
        "scope": "invoices:read b",
    });
    assert_eq!(json!(it.server.last().form), expected);
}

#[tokio::test]
async fn tokens_are_cached_for_each_caller_and_target() {
    let it = Setup::start().await;
    let callers = [
        json!({}),
        json!({"sub": "bob"}),
        json!({"tenant": "acme"}),
        json!({"azp": "app"}),
        json!({"scope": "admin"}),
    ];
    for (n, changes) in callers.iter().enumerate() {
        it.grant(json!({"access_token": n.to_string()}));
        let caller = it.caller(changes.clone()).await;
        let (first, second) = tokio::join!(it.billing.token(&caller), it.billing.token(&caller));
        assert_eq!(
            [first.unwrap().secret(), second.unwrap().secret()],
            [n.to_string(), n.to_string()]
        );
    }
    assert_eq!(
        it.billing
            .token(&it.caller(json!({})).await)
            .await
            .unwrap()
            .secret(),
        "0"
    );
    assert_eq!(it.server.hits("/token"), callers.len());

    let stock = settings(&it.server.url)
        .resource("https://stock.example")
        .build()
        .unwrap();
    stock.token(&it.caller(json!({})).await).await.unwrap();
    assert_eq!(it.server.last().form["resource"], "https://stock.example");
}

#[tokio::test]
async fn a_machine_is_not_given_the_token_of_the_user_of_its_name() {
    let it = Setup::start().await;
    let user = Principal::builder(&it.server.url, "alice").build();
    for (who, own) in [(user.clone(), "hers"), (user.into_machine(), "its")] {
        it.grant(json!({"access_token": own}));
        let token = it.billing.token(&sent_by(who, "a-token").await).await;
        assert_eq!(token.unwrap().secret(), own);
    }
}

#[tokio::test]
async fn a_token_is_not_kept_near_its_expiry() {
    for (expires_in, requests) in [
        (json!(30), 2),
        (json!(null), 2),
        (json!(-1), 2),
        (json!("600"), 1),
        (json!(u64::MAX), 1),
    ] {
        let it = Setup::start().await;
        it.grant(json!({"expires_in": expires_in}));
        for _ in 0..2 {
            it.billing.token(&it.caller(json!({})).await).await.unwrap();
        }
        assert_eq!(it.server.hits("/token"), requests, "{expires_in}");
    }
}

#[tokio::test]
async fn a_token_is_not_kept_past_the_one_it_was_traded_for() {
    let it = Setup::start().await;
    it.billing
        .token(&it.caller(json!({"exp": now() + 3})).await)
        .await
        .unwrap();
    tokio::time::sleep(Duration::from_millis(3100)).await;
    it.billing.token(&it.caller(json!({})).await).await.unwrap();
    assert_eq!(it.server.hits("/token"), 2);
}

#[tokio::test]
async fn a_failure_says_whose_it_is_and_is_not_cached() {
    let it = Setup::start().await;
    let own = it.signer.sign(claims(&it.server.url, json!({})));
    let caller = subject_token(&it.oauth, &own).await;
    for (answer, status) in [
        (Canned::new(400, json!({"error": "invalid_grant"})), 422),
        (Canned::new(401, json!({"error": "invalid_client"})), 500),
        (Canned::new(400, json!({"error": "invalid_target"})), 500),
        (Canned::new(307, "").header("location", "/elsewhere"), 500),
        (Canned::new(429, ""), 429),
        (Canned::new(502, ""), 503),
        (
            json!({"access_token": own, "token_type": "Bearer"}).into(),
            500,
        ),
        (
            json!({"access_token": "a\r\nx: y", "token_type": "Bearer"}).into(),
            500,
        ),
        (
            json!({"access_token": "bound", "token_type": "DPoP"}).into(),
            500,
        ),
        (json!({"token_type": "Bearer"}).into(), 500),
    ] {
        it.server.serve("/token", answer);
        let error = it.billing.token(&caller).await.unwrap_err();
        assert_eq!(error.status(), status, "{error:?}");
    }
    it.grant(json!({}));
    it.billing.token(&caller).await.unwrap();
}

#[tokio::test]
async fn a_silent_issuer_is_an_outage() {
    let it = Setup::start().await;
    let impatient = settings(&it.server.url)
        .audience("billing")
        .timeout(Duration::from_millis(200))
        .build()
        .unwrap();
    let _silence = it.server.hold().await;
    assert_eq!(
        impatient
            .token(&it.caller(json!({})).await)
            .await
            .unwrap_err()
            .status(),
        StatusCode::SERVICE_UNAVAILABLE
    );
}

#[tokio::test]
async fn a_token_never_goes_to_another_issuer() {
    let (it, other) = (Setup::start().await, Setup::start().await);
    assert_mentions(
        other
            .billing
            .token(&it.caller(json!({})).await)
            .await
            .unwrap_err()
            .message(),
        "your issuer",
    );
    assert_eq!(other.server.hits("/token"), 0);
}

#[tokio::test]
async fn an_unverified_token_cannot_be_extracted() {
    let (mut parts, ()) = Request::builder()
        .header("authorization", "Bearer unchecked")
        .body(())
        .unwrap()
        .into_parts();
    assert_eq!(
        SubjectToken::from_request_parts(&mut parts, &())
            .await
            .unwrap_err()
            .status(),
        StatusCode::UNAUTHORIZED
    );
}

#[test]
fn a_target_is_required() {
    assert_mentions(
        &settings(ISSUER).build().unwrap_err().to_string(),
        "`audience` or `resource`",
    );
}

/// What a handler gets once the bearer layer has verified `token`.
pub(crate) async fn subject_token(oauth: &OAuth, token: &str) -> SubjectToken {
    sent_by(oauth.verify(token).await.unwrap(), token).await
}

async fn sent_by(who: Principal, token: &str) -> SubjectToken {
    let request = Request::builder()
        .header("authorization", format!("bearer  {token}"))
        .extension(who);
    SubjectToken::from_request_parts(&mut request.body(()).unwrap().into_parts().0, &())
        .await
        .unwrap()
}
