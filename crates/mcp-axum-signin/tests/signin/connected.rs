//! Listing and revoking.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, TaskSupport, Tool};
use mcp_axum_signin::User;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_user_lists_and_disconnects_only_their_own_apps() {
    let (app, alice) = (App::new().await, User::new("alice"));
    let first = app.connect("alice", &[]).await;
    let stepped_up = app.connect("alice", &[("scope", "write")]).await;
    let other = app.connect("alice", &[("client_id", "other")]).await;
    let in_tenant = app.connect("alice@acme", &[]).await;

    let apps = app.sign_in.connected_apps(&alice).await.unwrap();
    let fixed = apps.iter().find(|app| app.client_id == "fixed").unwrap();
    let scopes: Vec<_> = fixed
        .scopes
        .iter()
        .map(|scope| &*scope.description)
        .collect();
    assert_eq!(
        (apps.len(), &*fixed.name, &*fixed.destination),
        (2, "Fixed", "client.example")
    );
    assert_eq!(scopes, ["Read your tickets", "Change your tickets"]);

    assert!(
        !app.sign_in
            .disconnect(&User::new("bob"), &fixed.id)
            .await
            .unwrap()
    );
    app.verify(&first).await.unwrap();
    assert!(app.sign_in.disconnect(&alice, &fixed.id).await.unwrap());
    app.assert_ended(&first).await;
    app.assert_ended(&stepped_up).await;
    app.verify(&other).await.unwrap();
    assert_eq!(app.scopes(&app.connect("alice", &[]).await).await, "read");

    app.sign_in.disconnect_all(&alice).await.unwrap();
    app.assert_ended(&other).await;
    assert_eq!(app.sign_in.connected_apps(&alice).await.unwrap(), []);
    app.verify(&in_tenant).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn another_instance_stops_refreshes_at_once_and_tokens_within_five_seconds() {
    let store = Watched::default();
    let one = App::on(store.clone(), settings()).await;
    let two = App::on(store.clone(), settings()).await;
    let tokens = one.connect("alice", &[]).await;
    two.verify(&tokens).await.unwrap();
    let reads = store.reads.load(SeqCst);
    two.verify(&tokens).await.unwrap();
    assert_eq!(store.reads.load(SeqCst), reads);

    one.sign_in
        .disconnect_all(&User::new("alice"))
        .await
        .unwrap();
    assert_eq!(two.refresh(&tokens, &[]).await.status, 400);
    tokio::time::advance(Duration::from_secs(5)).await;
    two.assert_ended(&tokens).await;
}

#[tokio::test]
async fn a_client_revokes_with_either_token() {
    let app = App::new().await;
    for kind in ["access_token", "refresh_token"] {
        let tokens = app.connect("alice", &[]).await;
        let token = ("token", &*tokens.text(kind));
        assert_eq!(
            app.post("/oauth/revoke", &[token, ("client_id", "other")])
                .await
                .status,
            400
        );
        app.verify(&tokens).await.unwrap();
        for _ in 0..2 {
            app.post(
                "/oauth/revoke",
                &[token, ("client_id", "fixed"), ("token_type_hint", "odd")],
            )
            .await
            .ok();
            app.assert_ended(&tokens).await;
        }
    }
    app.post(
        "/oauth/revoke",
        &[("token", "unknown"), ("client_id", "fixed")],
    )
    .await
    .ok();
}

#[tokio::test]
async fn grants_made_at_the_same_time_can_all_be_revoked() {
    let app = App::on(Watched::default(), settings()).await;
    let all = join_all((0..16).map(|_| app.connect("alice", &[]))).await;
    app.sign_in
        .disconnect_all(&User::new("alice"))
        .await
        .unwrap();
    for tokens in &all {
        app.assert_ended(tokens).await;
    }
}

#[tokio::test]
async fn a_code_that_was_held_back_does_not_outlive_a_revocation() {
    let app = App::on(Watched::default(), settings()).await;
    let bobs = app.code("bob", &[]).await;
    for delay in 0..10 {
        let code = app.code("alice", &[]).await;
        let sign_in = app.sign_in.clone();
        let revocation = tokio::spawn(async move {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            sign_in.disconnect_all(&User::new("alice")).await.unwrap();
        });
        let racing = app.redeem(&code, &[]).await;
        revocation.await.unwrap();
        if racing.status == 200 {
            app.assert_ended(&racing).await;
        }
    }
    let code = app.code("alice", &[]).await;
    app.sign_in
        .disconnect_all(&User::new("alice"))
        .await
        .unwrap();
    assert_eq!(app.redeem(&code, &[]).await.text("error"), "invalid_grant");
    app.redeem(&bobs, &[]).await.ok();
}

#[tokio::test]
async fn revoking_a_user_also_ends_their_tasks_and_lets_them_sign_in_again() {
    let app = App::new().await;
    let endless = Tool::new("t", "", std::future::pending::<()>).task(TaskSupport::Required);
    let builder = Mcp::builder("app", "1.0.0").auth(app.sign_in.verifier());
    let mcp = builder
        .revocable()
        .store(MemoryStore::new())
        .build(McpRouter::new().tool(endless.any_signed_in_caller()))
        .unwrap();
    let client = |tokens: &Reply| {
        TestClient::new(&mcp)
            .with_tasks()
            .token(&tokens.text("access_token"))
    };
    let tokens = app.connect("alice@acme", &[]).await;
    let created = client(&tokens).call("t", json!({})).await;

    let alice = User::new("alice").with_tenant("acme");
    app.sign_in.revoke(&alice, &mcp).await.unwrap();
    app.assert_ended(&tokens).await;
    let again = client(&app.connect("alice@acme", &[]).await);
    let task = again
        .request("tasks/get", json!({"taskId": created.result()["taskId"]}))
        .await;
    assert_eq!(task.result()["status"], "cancelled");
}

#[tokio::test]
async fn a_client_that_registers_at_each_sign_in_is_one_app() {
    let (app, alice) = (App::new().await, User::new("alice"));
    let connect = async |name: &str, uri: &str| {
        let client = app
            .register(json!({"client_name": name, "redirect_uris": [uri]}))
            .await;
        let changes = [
            ("client_id", &*client.text("client_id")),
            ("redirect_uri", uri),
        ];
        app.connect("alice", &changes).await
    };
    let first = connect("Editor", "http://127.0.0.1:4001/cb").await;
    let second = connect("Editor", "http://127.0.0.1:4002/cb/2").await;
    let namesake = connect("Editor", CALLBACK).await;
    let neighbour = connect("Shell", "http://127.0.0.1:4001/cb").await;

    let apps = app.sign_in.connected_apps(&alice).await.unwrap();
    assert_eq!(apps.len(), 3);
    let editor = apps
        .iter()
        .find(|app| (&*app.name, &*app.destination) == ("Editor", "127.0.0.1"));
    app.sign_in
        .disconnect(&alice, &editor.unwrap().id)
        .await
        .unwrap();
    app.assert_ended(&first).await;
    app.assert_ended(&second).await;
    app.verify(&namesake).await.unwrap();
    app.verify(&neighbour).await.unwrap();
}
