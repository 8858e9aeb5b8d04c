//! Tokens that are bound to a key, and their proofs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::Router;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use http::Response;
use http::request::Builder;
use mcp_axum::layer::BearerLayer;
use mcp_axum::route::{App, Route};
use mcp_axum::store::{MemoryStore, Store};
use mcp_axum::{Mcp, McpRouter, Principal, Tool};
use mcp_axum_oauth::{DevToken, OAuth, OAuthBuilder};
use serde_json::{Value, json};

use crate::support::*;

/// A client with a key, and a token that is bound to it.
struct Holder {
    key: Ed25519KeyPair,
    jwk: Value,
    token: String,
}

fn hash(text: &str) -> String {
    BASE64.encode(digest(&SHA256, text.as_bytes()))
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

impl Holder {
    fn of(token: DevToken<'_>) -> Self {
        let key = Ed25519KeyPair::generate().unwrap();
        let jwk = json!({"crv": "Ed25519", "kty": "OKP", "x": BASE64.encode(key.public_key())});
        let token = token
            .claim("cnf", json!({"jkt": hash(&jwk.to_string())}))
            .sign();
        Self { key, jwk, token }
    }

    /// A proof for a call. The changes `typ`, `alg` and `jwk` are to its header.
    fn proof(&self, changes: Value) -> String {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        let mut parts = [
            json!({"typ": "dpop+jwt", "alg": "EdDSA", "jwk": self.jwk}),
            json!({"jti": SERIAL.fetch_add(1, Relaxed).to_string(), "htm": "POST", "htu": RESOURCE,
                "iat": now(), "ath": hash(&self.token)}),
        ];
        for (name, value) in changes.as_object().unwrap() {
            let part = usize::from(parts[0].get(name).is_none());
            parts[part][name] = value.clone();
        }
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        format!(
            "{signed}.{}",
            BASE64.encode(self.key.sign(signed.as_bytes()))
        )
    }

    fn request(&self, path: &str, proof: &str) -> Builder {
        get(path)
            .header("authorization", format!("DPoP {}", self.token))
            .header("dpop", proof)
    }

    async fn call(&self, app: &Router, proof: &str) -> Response<String> {
        call(app, self.request("/mcp", proof), "whoami").await
    }
}

fn app() -> Router {
    protected().build(whoami()).unwrap().router()
}

fn app_with(change: fn(OAuthBuilder) -> OAuthBuilder) -> Router {
    let oauth = change(OAuth::builder(RESOURCE).issuer(ISSUER.issuer()));
    let builder = Mcp::builder("auth", "1.0.0").auth(oauth.build_lazy().unwrap());
    builder.build(whoami()).unwrap().router()
}

#[track_caller]
fn assert_refused(reply: &Response<String>, start: &str, cause: &str) {
    assert_eq!(reply.status(), 401, "{cause}");
    let challenge = challenge(reply.headers());
    assert!(
        challenge.starts_with(start) && challenge.contains(cause),
        "{challenge}"
    );
    assert!(challenge.contains(METADATA));
    assert_eq!(
        challenge.contains(r#"algs="ES256 "#),
        start.starts_with("DPoP")
    );
}

const BAD_PROOF: &str = r#"DPoP error="invalid_dpop_proof""#;
const BAD_TOKEN: &str = r#"DPoP error="invalid_token""#;

#[tokio::test]
async fn a_stolen_bound_token_is_of_no_use() {
    let (app, holder) = (app(), Holder::of(alice()));
    let reply = holder.call(&app, &holder.proof(json!({}))).await;
    assert!(reply.body().contains("alice"));

    // The token is now in the cache.
    let thief = Holder {
        token: holder.token.clone(),
        ..Holder::of(alice())
    };
    assert_refused(
        &thief.call(&app, &thief.proof(json!({}))).await,
        BAD_TOKEN,
        "another key",
    );
    let forged = thief.proof(json!({"jwk": holder.jwk}));
    assert_refused(&thief.call(&app, &forged).await, BAD_PROOF, "not signed");
    let with = |scheme| get("/mcp").header("authorization", format!("{scheme} {}", holder.token));
    assert_refused(
        &call(&app, with("dpop"), "whoami").await,
        BAD_PROOF,
        "no DPoP proof",
    );
    let downgraded = with("Bearer").header("dpop", holder.proof(json!({})));
    assert_refused(
        &call(&app, downgraded, "whoami").await,
        r#"Bearer error="invalid_token""#,
        "bound to a key",
    );
}

#[tokio::test]
async fn a_proof_is_for_one_request_at_one_time() {
    let (app, holder) = (app(), Holder::of(alice()));
    let mut private = holder.jwk.clone();
    private["d"] = json!("AA");
    for (changes, cause) in [
        (json!({"htm": "GET"}), "htm"),
        (json!({"htu": "https://api.example.com/other"}), "htu"),
        (json!({"htu": "https://other.example.com/mcp"}), "htu"),
        (json!({"htu": "https://api.example.com:8443/mcp"}), "htu"),
        (json!({"htu": "http://api.example.com/mcp"}), "htu"),
        (json!({"htu": "/mcp"}), "htu"),
        (json!({"iat": now() - 120}), "iat"),
        (json!({"iat": now() + 120}), "iat"),
        (json!({"iat": 1e300}), "iat"),
        (json!({"iat": null}), "needs the claims"),
        (json!({"jti": ""}), "needs the claims"),
        (json!({"ath": null}), "ath"),
        (json!({"ath": hash("another token")}), "ath"),
        (json!({"typ": "JWT"}), "typ"),
        (json!({"alg": "none"}), "alg"),
        (json!({"alg": "HS256"}), "alg"),
        (json!({"jwk": private}), "public"),
        (json!({"jwk": "a key"}), "public"),
        (json!({"jti": "x".repeat(9000)}), "8 KiB"),
    ] {
        assert_refused(
            &holder.call(&app, &holder.proof(changes)).await,
            BAD_PROOF,
            cause,
        );
    }
    let twice = holder
        .request("/mcp", &holder.proof(json!({})))
        .header("dpop", holder.proof(json!({})));
    assert_refused(&call(&app, twice, "whoami").await, BAD_PROOF, "one JWT");

    for changes in [
        json!({"htu": "HTTPS://API.example.com:443/m%63p/?a=b#c"}),
        json!({"iat": now() as f64 + 30.5, "typ": "application/DPoP+JWT", "nonce": "n"}),
    ] {
        assert_eq!(
            holder.call(&app, &holder.proof(changes)).await.status(),
            200
        );
    }
}

#[tokio::test]
async fn a_proof_works_once_across_instances() {
    let (store, holder) = (MemoryStore::new(), Holder::of(alice()));
    let instance = || {
        let builder = Mcp::builder("auth", "1.0.0").auth(ISSUER.oauth());
        builder
            .store(store.clone())
            .build(whoami())
            .unwrap()
            .router()
    };
    let proof = holder.proof(json!({"jti": "1"}));
    assert_eq!(holder.call(&instance(), &proof).await.status(), 200);
    assert_refused(
        &holder.call(&instance(), &proof).await,
        BAD_PROOF,
        "used before",
    );

    let other = Holder::of(ISSUER.token("bob"));
    let same_name = other.proof(json!({"jti": "1"}));
    assert_eq!(other.call(&instance(), &same_name).await.status(), 200);
}

fn orders(layer: BearerLayer) -> Router {
    let subject = async |who: Principal| who.subject().to_owned();
    Router::new().route("/orders", axum::routing::get(subject).layer(layer))
}

fn for_orders(holder: &Holder, path: &str) -> String {
    holder.proof(json!({"htm": "GET", "htu": format!("https://api.example.com{path}")}))
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_proofs_is_bounded_and_forgets_none() {
    let store = MemoryStore::new();
    let app = orders(BearerLayer::new(ISSUER.oauth()).store(store.clone()));
    let (flooder, other) = (Holder::of(alice()), Holder::of(ISSUER.token("bob")));
    let status =
        async |who: &Holder, proof: &str| send(&app, who.request("/orders", proof)).await.status();
    let first = for_orders(&flooder, "/orders");
    assert_eq!(status(&flooder, &first).await, 200);
    let mut remembered = 1;
    while status(&flooder, &for_orders(&flooder, "/orders")).await == 200 {
        remembered += 1;
        assert!(remembered <= 2000);
    }
    assert_eq!(remembered, 2000);
    assert_eq!(store.count("").await.unwrap(), remembered);
    assert_eq!(
        status(&flooder, &for_orders(&flooder, "/orders")).await,
        429
    );
    assert_eq!(status(&other, &for_orders(&other, "/orders")).await, 200);

    tokio::time::advance(Duration::from_millis(10)).await;
    for _ in 0..5 {
        assert_eq!(status(&flooder, &first).await, 401);
    }
    assert_eq!(
        status(&flooder, &for_orders(&flooder, "/orders")).await,
        200
    );
    tokio::time::advance(Duration::from_secs(71)).await;
    assert_eq!(store.count("").await.unwrap(), 0);
}

#[tokio::test]
async fn a_proof_that_cannot_be_remembered_gets_503() {
    let (layer, holder) = (BearerLayer::new(ISSUER.oauth()), Holder::of(alice()));
    let app = orders(layer.store(MemoryStore::with_capacity(0)));
    let request = holder.request("/orders", &for_orders(&holder, "/orders"));
    assert_eq!(send(&app, request).await.status(), 503);
}

#[tokio::test]
async fn a_request_passes_several_layers_with_one_proof() {
    let holder = Holder::of(alice());
    let mcp = protected().build(McpRouter::new()).unwrap();
    let inner = App::new(orders(mcp.bearer_layer())).pass_header("authorization");
    let tool = Tool::route("whoami", "Name the caller.", &inner, Route::get("/orders"));
    mcp.catalogue().add(McpRouter::new().tool(tool)).unwrap();
    let app = mcp.router().layer(mcp.bearer_layer());
    let reply = holder.call(&app, &holder.proof(json!({}))).await;
    assert!(reply.body().contains("alice"), "{reply:?}");

    let nested = Router::new().nest("/v1", orders(mcp.bearer_layer()));
    let request = holder.request("/v1/orders?page=2", &for_orders(&holder, "/v1/orders"));
    assert_eq!(send(&nested, request).await.body(), "alice");
}

#[tokio::test]
async fn a_bound_token_is_held_to_its_scopes_and_is_never_anonymous() {
    let holder = Holder::of(alice().scopes(["read"]));
    let tools = McpRouter::new().tool(Tool::new("whoami", "A tool.", async || "").scope("admin"));
    let mcp = protected().anonymous().build(tools).unwrap();
    let reply = holder.call(&mcp.router(), &holder.proof(json!({}))).await;
    assert_eq!(reply.status(), 403);
    assert!(
        challenge(reply.headers())
            .starts_with(r#"DPoP error="insufficient_scope", scope="admin read""#)
    );
    assert_refused(
        &holder.call(&mcp.router(), "x").await,
        BAD_PROOF,
        "not a signed JWT",
    );

    let unscoped = Router::new().route(
        "/notes",
        axum::routing::post("done").layer(mcp.bearer_layer()),
    );
    let proof = holder.proof(json!({"htu": "https://api.example.com/notes"}));
    let write = holder.request("/notes", &proof).method("POST");
    assert_eq!(send(&unscoped, write).await.status(), 403);
}

#[tokio::test]
async fn an_endpoint_can_require_proofs_or_take_none() {
    let metadata = async |app: &Router| -> Value {
        let reply = send(app, get("/.well-known/oauth-protected-resource/mcp")).await;
        serde_json::from_str(reply.body()).unwrap()
    };
    let (holder, strict) = (Holder::of(alice()), app_with(OAuthBuilder::require_dpop));
    assert_eq!(
        metadata(&strict).await["dpop_bound_access_tokens_required"],
        true
    );
    assert_eq!(
        holder
            .call(&strict, &holder.proof(json!({})))
            .await
            .status(),
        200
    );
    assert_refused(&call(&strict, get("/mcp"), "whoami").await, "DPoP algs", "");
    let unbound = Holder {
        token: alice().sign(),
        ..Holder::of(alice())
    };
    assert_refused(
        &unbound.call(&strict, &unbound.proof(json!({}))).await,
        BAD_TOKEN,
        "bound to no key",
    );
    let plain = || get("/mcp").header("authorization", format!("Bearer {}", unbound.token));
    assert_refused(
        &call(&strict, plain(), "whoami").await,
        BAD_TOKEN,
        "only with a DPoP proof",
    );

    let off = app_with(OAuthBuilder::without_dpop);
    assert!(!metadata(&off).await.to_string().contains("dpop"));
    assert_eq!(call(&off, plain(), "whoami").await.status(), 200);
    assert_refused(
        &holder.call(&off, &holder.proof(json!({}))).await,
        "Bearer resource",
        "",
    );
}
