//! The keys of DPoP proofs, and the tokens that are bound to them.

use http::{HeaderMap, Method};
use mcp_axum::auth::Verifier;
use mcp_axum_oauth::parts::dpop;
use serde_json::json;

use crate::support::*;

#[test]
fn each_advertised_algorithm_signs_a_proof() {
    for algorithm in dpop().algorithms() {
        let signer = Signer::new("k", algorithm);
        let key_of = |jwk| {
            let claims = json!({"jti": "1", "htm": "POST", "htu": RESOURCE, "iat": now()});
            let proof = signer.sign_with(json!({"typ": "dpop+jwt", "jwk": jwk}), claims);
            let headers = HeaderMap::from_iter([("dpop".parse().unwrap(), proof.parse().unwrap())]);
            let proof = dpop().proof(&headers, &Method::POST, &[RESOURCE.to_owned()], None);
            proof.expect(algorithm).unwrap().key().to_owned()
        };
        // As a browser exports it.
        let exported = changed(
            signer.jwk(),
            json!({"kid": null, "key_ops": [], "ext": true}),
        );
        assert_eq!(key_of(signer.jwk()), key_of(exported));
    }
}

#[tokio::test]
async fn a_proof_does_not_stand_in_for_a_client_certificate() {
    let signer = Signer::named("k");
    let oauth = trusting(fixed(&signer)).await;
    for cnf in [
        json!({"x5t#S256": "c"}),
        json!({"x5t#S256": "c", "jkt": "k"}),
        json!("k"),
    ] {
        let token = signer.sign(claims(ISSUER, json!({"cnf": cnf})));
        assert_refused(oauth.verify_bound(&token).await, "in another way");
    }
}
