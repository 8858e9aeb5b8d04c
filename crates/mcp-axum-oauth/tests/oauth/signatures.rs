//! Algorithms, headers, and tokens that are forged or broken.

use aws_lc_rs::hmac;
use mcp_axum::auth::Verifier;
use mcp_axum_oauth::{Algorithm, Issuer, OAuth};
use serde_json::{Value, json};

use crate::support::*;

fn good() -> Value {
    claims(ISSUER, json!({}))
}

fn unsigned(header: Value) -> String {
    format!(
        "{}.{}",
        base64url(header.to_string()),
        base64url(good().to_string())
    )
}

#[tokio::test]
async fn every_algorithm_works_from_a_key_set_and_from_pem() {
    for algorithm in [
        "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA", "Ed25519",
    ] {
        let signer = Signer::new("k", algorithm);
        let token = signer.sign(good());
        let other = signer.sign(claims(ISSUER, json!({"sub": "admin"})));
        let spliced = format!(
            "{}.{}",
            other.rsplit_once('.').unwrap().0,
            token.rsplit_once('.').unwrap().1
        );
        for issuer in [
            fixed(&signer),
            Issuer::new(ISSUER).public_key_pem(signer.pem()),
        ] {
            let oauth = trusting(issuer).await;
            oauth.verify(&token).await.expect(algorithm);
            assert_refused(oauth.verify(&spliced).await, "sign");
        }
    }
}

#[tokio::test]
async fn the_allowlist_can_mix_families() {
    let [rsa, pss, ec] = [("a", "RS256"), ("a", "PS256"), ("b", "ES256")]
        .map(|(id, algorithm)| Signer::new(id, algorithm));
    let issuer = Issuer::new(ISSUER)
        .jwks(key_set(&[&rsa, &ec]).to_string())
        .algorithms([Algorithm::RS256, Algorithm::ES256]);
    let oauth = trusting(issuer).await;
    oauth.verify(&rsa.sign(good())).await.unwrap();
    oauth.verify(&ec.sign(good())).await.unwrap();
    assert_refused(oauth.verify(&pss.sign(good())).await, "algorithm");
}

#[tokio::test]
async fn alg_none_is_refused() {
    let oauth = trusting(fixed(&Signer::named("k"))).await;
    for name in ["none", "None", "NONE", ""] {
        let token = format!("{}.", unsigned(json!({"alg": name, "kid": "k"})));
        assert_refused(oauth.verify(&token).await, "algorithm");
    }
    assert_refused(
        oauth
            .verify(&format!(
                "{}.",
                unsigned(json!({"alg": "ES256", "kid": "k"}))
            ))
            .await,
        "signature",
    );
}

#[tokio::test]
async fn a_public_key_is_never_an_hmac_secret() {
    let signer = Signer::new("k", "RS256");
    let signed = unsigned(json!({"alg": "HS256", "kid": "k"}));
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, signer.pem().as_bytes()),
        signed.as_bytes(),
    );
    let with_secret =
        json!({"keys": [signer.jwk(), {"kty": "oct", "kid": "k", "k": base64url(signer.pem())}]});
    for issuer in [
        Issuer::new(ISSUER).public_key_pem(signer.pem()),
        Issuer::new(ISSUER).jwks(with_secret.to_string()),
    ] {
        assert_refused(
            trusting(issuer)
                .await
                .verify(&format!("{signed}.{}", base64url(tag)))
                .await,
            "algorithm",
        );
    }
}

#[tokio::test]
async fn a_token_cannot_say_where_its_key_is() {
    let stranger = Signer::named("stranger");
    let (ours, theirs) = (
        Server::issuer(&Signer::named("k")).await,
        Server::issuer(&stranger).await,
    );
    let oauth = OAuth::discover(&ours.url, RESOURCE).await.unwrap();
    let url = theirs.at("/jwks");
    for header in [
        json!({"jku": url}),
        json!({"x5u": url}),
        json!({"kid": url}),
        json!({"jwk": stranger.jwk()}),
    ] {
        let token = stranger.sign_with(header, claims(&ours.url, json!({})));
        assert_refused(
            oauth.verify(&token).await,
            "not signed by a key of its issuer",
        );
        skip(6).await;
    }
    assert_refused(
        oauth
            .verify(&stranger.sign(claims(&theirs.url, json!({}))))
            .await,
        "issuer is not trusted",
    );
    assert_eq!(theirs.seen().len(), 0);
}

#[tokio::test]
async fn each_issuer_has_its_own_keys_and_rules() {
    let (first, second) = (Signer::named("k"), Signer::named("k"));
    let partner = "https://partner.example";
    let settings = Issuer::new(partner)
        .public_key_pem(second.pem())
        .audiences(["orders"]);
    let oauth = OAuth::builder(RESOURCE)
        .issuer(fixed(&first))
        .issuer(settings)
        .build()
        .await
        .unwrap();
    assert_eq!(
        oauth.verify(&first.sign(good())).await.unwrap().issuer(),
        ISSUER
    );
    assert_eq!(
        oauth
            .verify(&second.sign(claims(partner, json!({"aud": "orders"}))))
            .await
            .unwrap()
            .issuer(),
        partner
    );
    assert_refused(oauth.verify(&second.sign(good())).await, "signature");
    assert_refused(
        oauth
            .verify(&first.sign(claims(ISSUER, json!({"aud": "orders"}))))
            .await,
        "audience",
    );
}

#[tokio::test]
async fn the_type_is_checked_only_on_request() {
    let signer = Signer::named("k");
    let (lenient, strict) = (
        trusting(fixed(&signer)).await,
        trusting(fixed(&signer).require_type("at+jwt")).await,
    );
    for (typ, is_access) in [
        (json!("at+jwt"), true),
        (json!("application/AT+JWT"), true),
        (json!("JWT"), false),
        (json!(null), false),
    ] {
        let token = signer.sign_with(json!({"typ": typ}), good());
        lenient.verify(&token).await.unwrap();
        assert_eq!(strict.verify(&token).await.is_ok(), is_access, "{typ}");
    }
}

#[tokio::test]
async fn a_token_that_is_typed_as_something_else_is_refused() {
    let signer = Signer::named("k");
    let oauth = trusting(fixed(&signer)).await;
    for typ in [
        "logout+jwt",
        "application/SecEvent+JWT",
        "dpop+jwt",
        "id_token",
    ] {
        let token = signer.sign_with(json!({"typ": typ}), good());
        assert_refused(oauth.verify(&token).await, "not an access token");
        let told = trusting(fixed(&signer).require_type(typ)).await;
        told.verify(&token).await.unwrap();
    }
    let mut untyped = good();
    untyped["events"] = json!({"http://schemas.openid.net/event/backchannel-logout": {}});
    let refused = oauth.verify(&signer.sign(untyped)).await;
    assert_refused(refused, "not an access token");
}

#[tokio::test]
async fn a_critical_extension_is_refused() {
    let signer = Signer::named("k");
    let token = signer.sign_with(json!({"crit": ["b64"], "b64": false}), good());
    assert_refused(
        trusting(fixed(&signer)).await.verify(&token).await,
        "extension",
    );
}

#[tokio::test]
async fn no_cut_or_changed_token_is_accepted() {
    let signer = Signer::new("k", "EdDSA");
    let oauth = trusting(fixed(&signer)).await;
    let token = signer.sign(good());
    oauth.verify(&token).await.unwrap();
    for at in 0..token.len() {
        let (head, tail) = token.split_at(at);
        let other = if tail.starts_with('A') { 'B' } else { 'A' };
        for broken in [
            head.to_owned(),
            format!("{head}{other}{}", &tail[1..]),
            format!("{head}é{tail}"),
            format!("{head}.{tail}"),
        ] {
            assert_refused(oauth.verify(&broken).await, "the token");
        }
    }
}

#[tokio::test]
async fn an_oversized_token_is_refused() {
    let signer = Signer::named("k");
    let oauth = trusting(fixed(&signer)).await;
    let with_groups = |bytes| signer.sign(claims(ISSUER, json!({"groups": "g".repeat(bytes)})));
    oauth.verify(&with_groups(11_000)).await.unwrap();
    assert_refused(
        oauth.verify(&with_groups(13_000)).await,
        "longer than 16384 bytes",
    );
}
