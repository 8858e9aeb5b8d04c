//! What the store holds, how much of it, and what happens without it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::store::{Store, Write};
use serde_json::json;

use crate::support::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn no_secret_is_stored_or_logged() {
    let (store, log) = (Watched::default(), Log::default());
    let writer = log.clone();
    // Global, since other tests' threads would have the events taken for unwanted.
    let subscriber = tracing_subscriber::fmt().with_env_filter("mcp_axum_signin=trace");
    subscriber.with_writer(move || writer.clone()).init();
    let app = App::on(store.clone(), settings()).await;
    let metadata =
        json!({"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "client_secret_post"});
    let client = app.register(metadata).await;
    let (id, secret) = (client.text("client_id"), client.text("client_secret"));
    let credentials = [("client_id", &*id), ("client_secret", &secret)];
    let page = app.authorize("alice", &credentials[..1]).await;
    let code = app
        .answer(&page, "allow", &[("cookie", "alice")])
        .await
        .sent("code");
    let first = app.redeem(&code, &credentials).await;
    let second = app.refresh(&first, &credentials).await;
    app.redeem(&code, &credentials).await;

    let mut kept = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(kept.contains("its code was used twice"));
    for write in store.writes.lock().unwrap().iter() {
        kept += &write.key;
        kept.extend(
            write
                .new
                .iter()
                .map(|(record, _)| String::from_utf8_lossy(&record.value)),
        );
    }
    let tokens =
        [first, second].map(|tokens| [tokens.text("access_token"), tokens.text("refresh_token")]);
    for text in [&secret, &code, &page.attribute("value")]
        .into_iter()
        .chain(tokens.iter().flatten())
    {
        let mut parts = text.split('.').filter(|part| part.len() >= 43).peekable();
        assert!(
            parts.peek().is_some() && parts.all(|part| !kept.contains(part)),
            "{text}"
        );
    }
}

#[tokio::test]
async fn strangers_write_nothing() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    let id = app
        .register(json!({"redirect_uris": [CALLBACK]}))
        .await
        .text("client_id");
    assert_eq!(app.authorize("", &[("client_id", &id)]).await.status, 303);
    assert_eq!(
        app.redeem(&"é".repeat(300), &[("client_id", &id)])
            .await
            .status,
        400
    );
    app.get("/oauth/jwks", "").await.ok();
    assert!(store.writes.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_user_fills_only_a_share_and_is_not_locked_out() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    let bobs = app.code("bob", &[]).await;
    for _ in 0..400 {
        app.authorize("alice", &[]).await.ok();
    }
    assert!(store.count("").await.unwrap() <= 256 + 1);
    app.redeem(&bobs, &[]).await.ok();

    let rare = app.connect("alice", &[("client_id", "other")]).await;
    let oldest = app.connect("alice", &[]).await;
    for _ in 0..99 {
        app.verify(&oldest).await.unwrap();
        app.connect("alice", &[]).await;
    }
    app.assert_ended(&oldest).await;

    // Sign-ins that race at the limit each read the user's grants once.
    let reads = store.reads.load(SeqCst);
    join_all((0..10).map(|_| app.connect("alice", &[]))).await;
    assert!(store.reads.load(SeqCst) - reads < 10 * 150);
    app.refresh(&rare, &[]).await.ok();
}

#[tokio::test(start_paused = true)]
async fn an_outage_gives_503_and_loses_nothing() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings().refresh_grace(Duration::ZERO)).await;
    let (code, tokens) = (
        app.code("alice", &[]).await,
        app.connect("alice", &[]).await,
    );
    app.verify(&tokens).await.unwrap();

    store.is_down.store(true, SeqCst);
    tokio::time::advance(Duration::from_secs(5)).await;
    assert!(app.verify(&tokens).await.unwrap_err().is_unavailable());
    assert_eq!(app.authorize("alice", &[]).await.status, 503);
    assert_eq!(app.redeem(&code, &[]).await.status, 503);
    assert_eq!(app.refresh(&tokens, &[]).await.header("retry-after"), "1");
    assert_eq!(
        app.post("/oauth/revoke", &[("token", &tokens.text("refresh_token"))])
            .await
            .status,
        503
    );

    store.is_down.store(false, SeqCst);
    app.verify(&tokens).await.unwrap();
    app.redeem(&code, &[]).await.ok();
    app.refresh(&tokens, &[]).await.ok();
}

#[tokio::test]
async fn a_record_of_a_later_format_is_not_taken_for_absent() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    let tokens = app.connect("alice", &[]).await;
    let writes = store.writes.lock().unwrap().clone();
    let grant = writes
        .iter()
        .rfind(|write| write.key.contains(":grant:"))
        .unwrap();
    let later = Write::put(
        &grant.key,
        grant.version(),
        br#"{"format":2,"value":{}}"#.into(),
        Duration::MAX,
    );
    assert!(store.write(&later).await.unwrap());
    assert!(
        app.verify(&tokens)
            .await
            .unwrap_err()
            .to_string()
            .contains("has format 2")
    );
    assert_eq!(app.refresh(&tokens, &[]).await.status, 503);
}
