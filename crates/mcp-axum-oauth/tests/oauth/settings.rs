//! Mistakes in the settings, and the metadata that they give. Nothing here makes a request.

use std::time::Duration;

use mcp_axum::auth::Verifier;
use mcp_axum_oauth::{
    Algorithm, ClientCredentials, Introspection, Issuer, OAuth, OAuthBuilder, TokenExchange,
};
use serde_json::json;

use crate::support::*;

fn with(issuer: Issuer) -> OAuthBuilder {
    OAuth::builder(RESOURCE).issuer(issuer)
}

fn introspection() -> Introspection {
    Introspection::new(ClientCredentials::basic("id", "secret"))
}

#[test]
fn issuers_and_the_resource_are_published_exactly_as_given() {
    let builder = OAuth::builder("https://h.example")
        .issuer(Issuer::new(ISSUER))
        .issuer(Issuer::new("https://b.example/"))
        .scopes(["read"]);
    let metadata = json!(builder.build_lazy().unwrap().protected_resource());
    assert_eq!(metadata["resource"], "https://h.example");
    assert_eq!(
        metadata["authorization_servers"],
        json!(["https://auth.example", "https://b.example/"])
    );
    assert_eq!(metadata["scopes_supported"], json!(["read"]));
}

#[test]
fn plain_http_is_for_loopback_only() {
    for url in [
        "http://localhost:8080",
        "http://127.0.0.1:8080/realm",
        "http://[::1]:8080",
    ] {
        with(Issuer::new(url)).build_lazy().unwrap();
    }
    for url in [
        "http://auth.example",
        "http://localhost.example",
        "http://127.0.0.1.example",
        "http://192.0.2.1",
        "file:///keys",
    ] {
        for issuer in [
            Issuer::new(url),
            Issuer::new(ISSUER).jwks_url(url),
            Issuer::new(ISSUER).introspection(introspection().url(url)),
        ] {
            assert_mentions(
                &with(issuer).build_lazy().unwrap_err().to_string(),
                "must use https",
            );
        }
        let exchange = TokenExchange::builder(ISSUER, ClientCredentials::basic("id", "secret"))
            .audience("billing")
            .url(url);
        assert_mentions(&exchange.build().unwrap_err().to_string(), "must use https");
    }
}

#[test]
fn a_mistake_names_its_setting() {
    let issuer = || Issuer::new(ISSUER);
    let pem = Signer::named("k").pem();
    for (builder, expected) in [
        (OAuth::builder(RESOURCE), "`issuer`: add at least one"),
        (
            OAuth::builder("api.example/mcp").issuer(issuer()),
            "resource",
        ),
        (with(issuer()).issuer(issuer()), "given twice"),
        (
            with(Issuer::new("auth.example")),
            "`issuer`: \"auth.example\" is not a URL",
        ),
        (
            with(Issuer::new("https://auth.example\n")),
            "space around it",
        ),
        (
            with(Issuer::new("https://auth.example?realm=a")),
            "no query",
        ),
        (
            with(Issuer::new("https://me:pw@auth.example")),
            "user name or password",
        ),
        (
            with(issuer()).scopes(["read write"]),
            "`scopes`: \"read write\" is not one scope",
        ),
        (with(issuer()).implies("admin", [""]), "`implies`"),
        (with(issuer()).cache_size(usize::MAX), "`cache_size`"),
        (with(issuer().algorithms([])), "`algorithms`"),
        (with(issuer().audiences([""])), "`audiences`"),
        (with(issuer().clients([""; 0])), "`clients`"),
        (with(issuer().subject_claims([""; 0])), "`subject_claims`"),
        (with(issuer().allow_missing_audience()), "set `clients` too"),
        (
            with(issuer().refresh_interval(Duration::ZERO)),
            "`refresh_interval`",
        ),
        (with(issuer().timeout(Duration::ZERO)), "`timeout`"),
        (with(issuer().jwks("[]")), "`jwks`"),
        (with(issuer().public_key_pem("key.pem")), "must be the PEM"),
        (
            with(issuer().public_key_pem(pem.replace("PUBLIC", "PRIVATE"))),
            "private key",
        ),
        (
            with(issuer().public_key_pem(pem.repeat(2))),
            "one key in each call",
        ),
        (
            with(issuer().public_key_pem(&pem).jwks_url(ISSUER)),
            "either a URL or fixed keys",
        ),
        (
            with(
                issuer()
                    .jwks_url(ISSUER)
                    .introspection(introspection().including_jwts()),
            ),
            "uses no keys",
        ),
        (
            with(issuer().introspection(introspection()))
                .issuer(Issuer::new("https://b.example").introspection(introspection())),
            "only one issuer",
        ),
    ] {
        assert_mentions(
            &builder.build_lazy().expect_err(expected).to_string(),
            expected,
        );
    }
}

#[tokio::test]
async fn the_longest_duration_means_never() {
    let signer = Signer::named("k");
    let server = Server::issuer(&signer).await;
    server.serve("/introspect", claims(&server.url, json!({"active": true})));
    let never = Duration::MAX;
    let issuer = Issuer::new(&server.url)
        .refresh_interval(never)
        .refresh_cooldown(never)
        .outage_grace(never)
        .timeout(never);
    let oauth = trusting(issuer.introspection(introspection().cache_for(never))).await;
    oauth
        .verify(&signer.sign(claims(&server.url, json!({}))))
        .await
        .unwrap();
    oauth.verify("opaque").await.unwrap();
    assert_refused(
        oauth
            .verify(&Signer::named("other").sign(claims(&server.url, json!({}))))
            .await,
        "not signed",
    );
}

#[tokio::test]
async fn a_second_value_that_would_replace_the_first_is_an_error() {
    type Setter = fn(Issuer) -> Issuer;
    let setters: [(&str, Setter); 9] = [
        ("advertise_as", |it| it.advertise_as("https://a.example")),
        ("jwks_url", |it| it.jwks_url("https://a.example/keys")),
        ("algorithms", |it| it.algorithms([Algorithm::ES256])),
        ("require_type", |it| it.require_type("at+jwt")),
        ("subject_claims", |it| it.subject_claims(["uid"])),
        ("client_claims", |it| it.client_claims(["cid"])),
        ("scope_claims", |it| it.scope_claims(["roles"])),
        ("tenant_claim", |it| it.tenant_claim("org")),
        ("introspection", |it| {
            it.introspection(Introspection::new(ClientCredentials::basic("a", "b")))
        }),
    ];
    for (name, set) in setters {
        let builder = |issuer| OAuth::builder(RESOURCE).issuer(issuer).build_lazy();
        builder(set(Issuer::new(ISSUER))).unwrap();
        let error = builder(set(set(Issuer::new(ISSUER)))).unwrap_err();
        assert_mentions(&error.to_string(), &format!("`{name}`: it is given twice"));
    }
}

#[test]
fn an_exchange_refuses_a_timeout_of_zero() {
    let exchange = TokenExchange::builder(ISSUER, ClientCredentials::basic("id", "secret"))
        .audience("billing")
        .timeout(Duration::ZERO);
    assert_mentions(&exchange.build().unwrap_err().to_string(), "`timeout`");
}
