//! Dynamic registration, and clients with a secret.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_axum_signin::Client;
use serde_json::{Value, json};

use crate::support::*;

fn basic(id: &str, secret: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("{id}:{secret}")))
}

#[tokio::test]
async fn one_client_can_have_every_kind_of_redirect() {
    let app = App::new().await;
    let uris = [
        "cursor://anysphere.cursor-mcp/oauth/callback",
        CALLBACK,
        "http://localhost:8787/cb",
        "com.example.app:/cb",
    ];
    let client = app
        .register(json!({"client_name": "Cursor", "redirect_uris": uris}))
        .await;
    assert_eq!(
        (client.status, &client.json()["redirect_uris"]),
        (201, &json!(uris))
    );
    for uri in uris {
        app.connect(
            "alice",
            &[
                ("client_id", &client.text("client_id")),
                ("redirect_uri", uri),
            ],
        )
        .await;
    }
}

#[tokio::test]
async fn metadata_is_accepted_with_what_we_have_in_common() {
    let app = App::new().await;
    for metadata in [
        json!({"redirect_uris": [CALLBACK]}),
        json!({"redirect_uris": CALLBACK, "client_name": "", "grant_types": [], "scope": null, "logo_uri": ""}),
        json!({"redirect_uris": [CALLBACK, "http://client.example/cb", null], "client_name": 5,
            "grant_types": ["authorization_code", "implicit"], "response_types": ["code", "token"],
            "token_endpoint_auth_method": "private_key_jwt", "scope": "openid", "client_id": "fixed"}),
    ] {
        let mut client = app.register(metadata).await.ok().json();
        let id = client.as_object_mut().unwrap().remove("client_id").unwrap();
        assert!(client["client_id_issued_at"].take().is_u64());
        let expected = json!({"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"],
            "client_id_issued_at": null});
        assert_eq!(client, expected);
        let tokens = app
            .connect("alice", &[("client_id", id.as_str().unwrap())])
            .await;
        let who = app.verify(&tokens).await.unwrap();
        assert_eq!((who.subject(), who.client()), ("alice", id.as_str()));
        assert_ne!(id, "fixed");
    }
}

#[tokio::test]
async fn unusable_metadata_is_refused() {
    let app = App::new().await;
    let uris = "javascript:alert(1) JavaScript://a/%0Aalert(1) data:text/html,a file:///a /cb https:cb \
        http://client.example/cb http://127.0.0.1.evil.example/cb https://client.example/cb#a \
        microsoft-edge-https://evil.example/cb x-safari-https://evil.example/cb web+app:cb \
        opera-http://evil.example/cb firefox://open-url?url=https://evil.example/cb \
        https://bank.example@evil.example/cb https://evil.example\\.bank.example/";
    for uri in uris
        .split_whitespace()
        .chain(["", " javascript:a", "https://client.example/\r\nx"])
    {
        let reply = app.register(json!({"redirect_uris": [uri]})).await;
        assert_eq!(reply.error(), (400, "invalid_redirect_uri".into()), "{uri}");
    }
    for metadata in [
        Value::Null,
        json!({"redirect_uris": [CALLBACK], "grant_types": ["client_credentials"]}),
        json!({"redirect_uris": vec![CALLBACK; 100]}),
    ] {
        assert_eq!(
            app.register(metadata).await.error(),
            (400, "invalid_client_metadata".into())
        );
    }
}

#[tokio::test]
async fn a_secret_works_in_the_header_or_the_body_and_is_required() {
    let app = App::new().await;
    for method in ["client_secret_post", "client_secret_basic"] {
        let client = app
            .register(json!({"redirect_uris": [CALLBACK], "token_endpoint_auth_method": method}))
            .await;
        assert_eq!(client.text("token_endpoint_auth_method"), method);
        let (id, secret) = (client.text("client_id"), client.text("client_secret"));
        let (named, header) = ([("client_id", &*id)], basic(&id, &secret));
        let in_body = [named[0], ("client_secret", &secret)];

        let code = app.code("alice", &named).await;
        for wrong in ["", "wrong"] {
            let reply = app
                .redeem(&code, &[named[0], ("client_secret", wrong)])
                .await;
            assert_eq!(reply.error(), (401, "invalid_client".into()));
            assert!(reply.header("www-authenticate").starts_with("Basic"));
        }
        let tokens = app.redeem(&code, &in_body).await.ok();
        assert_eq!(app.refresh(&tokens, &[]).await.status, 401);
        app.refresh(&tokens, &in_body).await.ok();

        for body in [&[("client_id", "")][..], &named, &in_body] {
            let code = app.code("alice", &named).await;
            assert_eq!(
                app.redeem_with(&[("authorization", &header)], &code, &[])
                    .await
                    .status,
                401
            );
            app.redeem_with(&[("authorization", &header)], &code, body)
                .await
                .ok();
        }
    }
}

#[tokio::test]
async fn a_fixed_secret_works_with_or_without_form_encoding() {
    let app =
        App::with(settings().client(Client::new("app", "App", [CALLBACK]).secret("p+s s:%"))).await;
    for (secret, status) in [("p+s s:%", 200), ("p%2Bs+s%3A%25", 200), ("p", 401)] {
        let code = app.code("alice", &[("client_id", "app")]).await;
        let header = basic("app", secret);
        assert_eq!(
            app.redeem_with(&[("authorization", &header)], &code, &[("client_id", "")])
                .await
                .status,
            status
        );
    }
}

#[tokio::test]
async fn an_id_is_good_only_unchanged_here_and_while_registration_is_on() {
    let app = App::new().await;
    let id = app
        .register(json!({"redirect_uris": [CALLBACK]}))
        .await
        .text("client_id");
    let changed = id.replacen("r1.W", "r1.X", 1);
    app.authorize("alice", &[("client_id", &changed)])
        .await
        .assert_stops("not registered");

    let closed = App::with(settings().without_registration()).await;
    closed
        .authorize("alice", &[("client_id", &id)])
        .await
        .assert_stops("not registered");
    assert_eq!(
        closed
            .register(json!({"redirect_uris": [CALLBACK]}))
            .await
            .status,
        404
    );
}
