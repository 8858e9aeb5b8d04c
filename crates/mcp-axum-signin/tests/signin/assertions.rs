//! Clients that sign: `private_key_jwt`.

use serde_json::json;

use crate::support::*;

fn by(assertion: &str) -> [(&str, &str); 2] {
    [("client_id", ""), ("client_assertion", assertion)]
}

#[tokio::test]
async fn a_client_with_keys_must_sign_and_each_assertion_works_once() {
    let (app, host, key) = (App::new().await, Host::start().await, Key::new());
    host.reply("/keys", 200, &[], key.set());
    let members =
        json!({"token_endpoint_auth_method": "private_key_jwt", "jwks_uri": host.url("/keys")});
    let id = host.publish("/client", members);
    let code = app.code("alice", &[("client_id", &id)]).await;
    assert_eq!(app.redeem(&code, &[("client_id", &id)]).await.status, 401);
    for wrong in [
        Key::new().sign(&id, "JWT", json!({})),
        key.sign(&id, "JWT", json!({"aud": "https://other.example"})),
        key.sign(&id, "JWT", json!({"iss": "other"})),
        key.sign(&id, "JWT", json!({"sub": "other"})),
        key.sign(&id, "JWT", json!({"exp": now() - 1})),
        key.sign(&id, "JWT", json!({"exp": now() + 86_400})),
        key.sign(&id, "JWT", json!({"jti": null})),
        "junk".to_owned(),
    ] {
        let reply = app
            .redeem(&code, &[("client_id", &id), ("client_assertion", &wrong)])
            .await;
        assert_eq!(reply.error(), (401, "invalid_client".into()));
    }
    let good = key.sign(&id, "client-authentication+jwt", json!({}));
    let tokens = app.redeem(&code, &by(&good)).await.ok();
    assert!(
        app.refresh(&tokens, &by(&good))
            .await
            .text("error_description")
            .contains("used before")
    );
    let for_endpoint = key.sign(&id, "JWT", json!({"aud": format!("{ORIGIN}/oauth/token")}));
    app.refresh(&tokens, &by(&for_endpoint)).await.ok();
}

#[tokio::test]
async fn a_client_that_only_prefers_to_sign_can_do_either_but_not_stop() {
    let (app, host, key) = (App::new().await, Host::start().await, Key::new());
    let id = host.publish(
        "/client",
        json!({"token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"], "jwks": key.set()}),
    );
    let named = [("client_id", &*id)];
    app.refresh(&app.connect("alice", &named).await, &named)
        .await
        .ok();

    let code = app.code("alice", &named).await;
    let tokens = app
        .redeem(&code, &by(&key.sign(&id, "JWT", json!({}))))
        .await
        .ok();
    assert_eq!(app.refresh(&tokens, &named).await.status, 401);

    let keyless = host.publish(
        "/keyless",
        json!({"token_endpoint_auth_method": "private_key_jwt"}),
    );
    app.connect("alice", &[("client_id", &keyless)]).await;
}

#[tokio::test]
async fn while_its_host_is_down_a_client_signs_with_the_keys_that_it_last_used() {
    let (store, host) = (Watched::default(), Host::start().await);
    let instance = || App::on(store.clone(), settings());
    let (old, new) = (Key::new(), Key::new());
    host.reply("/keys", 200, &[], old.set());
    let members =
        json!({"token_endpoint_auth_method": "private_key_jwt", "jwks_uri": host.url("/keys")});
    let id = host.publish("/client", members);
    let sign = |key: &Key| key.sign(&id, "JWT", json!({}));
    let app = instance().await;
    let code = app.code("alice", &[("client_id", &id)]).await;
    let tokens = app.redeem(&code, &by(&sign(&old))).await.ok();
    host.reply("/keys", 200, &[], new.set());
    let mut tokens = (instance().await.refresh(&tokens, &by(&sign(&new))).await).ok();

    for path in ["/keys", "/client"] {
        host.reply(path, 503, &[], "");
        let app = instance().await;
        assert_eq!(app.refresh(&tokens, &[]).await.status, 401);
        // It may be a key that was published just before the outage, so the client keeps its tokens.
        assert_eq!(app.refresh(&tokens, &by(&sign(&old))).await.status, 503);
        tokens = app.refresh(&tokens, &by(&sign(&new))).await.ok();
    }
}
