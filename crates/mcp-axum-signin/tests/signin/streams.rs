//! An open stream ends with its grant. The endpoint here is another instance than the one that
//! ends the grant.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use mcp_axum::auth::{Verifier, VerifyError};
use mcp_axum::testing::{TestClient, TestStream};
use mcp_axum::{Mcp, McpRouter, Principal};
use mcp_axum_signin::{SignInVerifier, User};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::support::*;

const PROMISED: Duration = Duration::from_secs(5);
const HOUR: Duration = Duration::from_secs(3600);

struct Scene {
    app: App,
    other: App,
    mcp: Mcp,
    store: Watched,
    is_deleted: Arc<AtomicBool>,
}

fn endpoint(verifier: impl Verifier) -> Mcp {
    let builder = Mcp::builder("app", "1").auth(verifier);
    builder.build(McpRouter::new()).unwrap()
}

impl Scene {
    async fn new() -> Self {
        let (store, is_deleted) = (Watched::default(), Arc::new(AtomicBool::new(false)));
        let instance = || {
            let is_deleted = is_deleted.clone();
            let check = move |user| std::future::ready((!is_deleted.load(SeqCst)).then_some(user));
            let settings = with_login(unchecked()).on_refresh(check);
            App::on(store.clone(), settings.refresh_grace(Duration::ZERO))
        };
        let (app, other) = (instance().await, instance().await);
        Self {
            mcp: endpoint(other.sign_in.verifier()),
            app,
            other,
            store,
            is_deleted,
        }
    }

    async fn listen(&self, tokens: &Reply) -> TestStream {
        let client = TestClient::new(&self.mcp).token(&tokens.text("access_token"));
        let wanted = json!({"notifications": {"toolsListChanged": true}});
        client.open("subscriptions/listen", wanted).await
    }

    async fn disconnect(&self) {
        let alice = User::new("alice");
        self.app.sign_in.disconnect_all(&alice).await.unwrap();
    }
}

async fn is_revoked_within(time: Duration, stream: &mut TestStream) -> bool {
    let error = async {
        loop {
            if let Some(message) = stream.next().await.unwrap()["error"]["message"].as_str() {
                break assert!(message.contains("revoked"), "{message}");
            }
        }
    };
    timeout(time, error).await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_however_its_grant_does() {
    for way in ["disconnect", "revoke", "reuse", "deleted", "evicted"] {
        let scene = Scene::new().await;
        let (app, tokens) = (&scene.app, scene.app.connect("alice", &[]).await);
        let mut stream = scene.listen(&tokens).await;
        assert!(!is_revoked_within(PROMISED, &mut stream).await);
        match way {
            "disconnect" => scene.disconnect().await,
            "revoke" => {
                let token = ("token", &*tokens.text("access_token"));
                app.post("/oauth/revoke", &[token]).await.ok();
            }
            "reuse" => {
                app.refresh(&tokens, &[]).await.ok();
                app.refresh(&tokens, &[]).await;
            }
            "deleted" => {
                scene.is_deleted.store(true, SeqCst);
                app.refresh(&tokens, &[]).await;
            }
            _ => {
                for _ in 0..100 {
                    app.connect("alice", &[]).await;
                }
            }
        }
        assert!(is_revoked_within(PROMISED, &mut stream).await, "{way}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_opens_on_a_cached_token_after_the_disconnect_ends_at_once() {
    let scene = Scene::new().await;
    let tokens = scene.app.connect("alice", &[]).await;
    scene.other.verify(&tokens).await.unwrap();
    scene.disconnect().await;
    sleep(Duration::from_millis(4900)).await;
    let mut stream = scene.listen(&tokens).await;
    assert!(is_revoked_within(Duration::from_millis(100), &mut stream).await);
}

#[tokio::test(start_paused = true)]
async fn streams_share_their_grants_checks_which_stop_with_the_last_of_them() {
    let scene = Scene::new().await;
    let tokens = scene.app.connect("alice", &[]).await;
    let mut streams = Vec::new();
    for _ in 0..10 {
        streams.push(scene.listen(&tokens).await);
    }
    let reads_in_30_s = async || {
        sleep(PROMISED).await;
        let before = scene.store.reads.load(SeqCst);
        sleep(Duration::from_secs(30)).await;
        scene.store.reads.load(SeqCst) - before
    };
    assert_eq!(reads_in_30_s().await, 10);
    drop(streams);
    assert_eq!(reads_in_30_s().await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_outage_ends_no_stream_and_hides_no_later_disconnect() {
    let scene = Scene::new().await;
    let mut stream = scene.listen(&scene.app.connect("alice", &[]).await).await;
    scene.store.is_down.store(true, SeqCst);
    assert!(!is_revoked_within(10 * PROMISED, &mut stream).await);
    scene.store.is_down.store(false, SeqCst);
    assert!(!is_revoked_within(PROMISED, &mut stream).await);
    scene.disconnect().await;
    assert!(is_revoked_within(PROMISED, &mut stream).await);
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_behind_a_verifier_of_the_apps_own() {
    struct Wrapper(SignInVerifier);

    impl Verifier for Wrapper {
        async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
            self.0.verify(token).await
        }
    }

    let mut scene = Scene::new().await;
    scene.mcp = endpoint(Wrapper(scene.other.sign_in.verifier()));
    let mut stream = scene.listen(&scene.app.connect("alice", &[]).await).await;
    scene.disconnect().await;
    assert!(is_revoked_within(PROMISED, &mut stream).await);
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_when_its_grant_expires() {
    let mut scene = Scene::new().await;
    let settings = settings().token_lifetime(HOUR).grant_idle_time(HOUR);
    scene.app = App::on(scene.store.clone(), settings).await;
    let tokens = scene.app.connect("alice", &[]).await;
    // The store's clock moves, and the token's does not.
    sleep(HOUR - 2 * PROMISED).await;
    let mut stream = scene.listen(&tokens).await;
    assert!(!is_revoked_within(PROMISED, &mut stream).await);
    assert!(is_revoked_within(2 * PROMISED, &mut stream).await);
}

#[tokio::test]
async fn a_deleted_users_grant_ends_although_its_client_never_refreshes() {
    let (lifetime, is_deleted) = (Duration::from_secs(1), Arc::new(AtomicBool::new(false)));
    let seen = is_deleted.clone();
    let check = move |user| std::future::ready((!seen.load(SeqCst)).then_some(user));
    let settings = with_login(unchecked()).on_refresh(check);
    let app = App::with(settings.token_lifetime(lifetime)).await;
    let tokens = app.connect("alice", &[]).await;
    let who = app.verify(&tokens).await.unwrap();
    let grant = app.sign_in.verifier().grant_of(&who).unwrap();
    sleep(lifetime).await;
    assert!(grant.is_active().await.unwrap());

    is_deleted.store(true, SeqCst);
    sleep(lifetime).await;
    assert!(!grant.is_active().await.unwrap());
    is_deleted.store(false, SeqCst);
    app.assert_ended(&tokens).await;
}
