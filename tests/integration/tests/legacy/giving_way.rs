//! At a limit on sessions, an idle one gives way.

use futures_util::future::join_all;
use mcp_axum::store::{MemoryStore, Store};

use mcp_axum_legacy::{Legacy, SessionLimits};

use crate::support::*;

fn server(store: &MemoryStore, limit: u64) -> Server {
    let legacy = Legacy::v2025().limits(SessionLimits::default().sessions_per_principal(limit));
    Server::serving(legacy, |builder| builder.store(store.clone()))
}

#[tokio::test(start_paused = true)]
async fn a_session_for_each_call_is_never_locked_out_on_any_instance() {
    let store = MemoryStore::new();
    let servers = [server(&store, 4), server(&store, 4)];
    let other = servers[0].client().named("bob").initialize(JUNE).await;
    let mut sessions = Vec::new();
    for n in 0..20 {
        let session = servers[n % 2].session(JUNE).await;
        assert_eq!(session.ping().await, 200);
        sessions.push(session);
    }
    let statuses = join_all(sessions.iter().map(Client::ping)).await;
    assert_eq!(statuses, [vec![404; 16], vec![200; 4]].concat());
    assert_eq!(other.ping().await, 200);
    assert_eq!(store.count("session:").await.unwrap(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_session_that_is_in_use_stays() {
    let server = server(&MemoryStore::new(), 5);
    let [listening, calling, pinging] = [
        server.session(JUNE).await,
        server.session(JUNE).await,
        server.session(JUNE).await,
    ];
    let (_stream, mut call) = (listening.get().await, calling.post(count(1, 5)).await);
    for _ in 0..20 {
        assert_eq!(pinging.ping().await, 200);
        server.session(JUNE).await;
    }
    assert_eq!((listening.ping().await, calling.ping().await), (200, 200));
    assert!(call.last().await["result"].is_object());
}

#[tokio::test(start_paused = true)]
async fn sessions_that_start_together_stay_within_the_limit() {
    let store = MemoryStore::new();
    let clients = [server(&store, 3).client(), server(&store, 3).client()];
    let replies = join_all((0..30).map(|n| clients[n % 2].post(greeting(JUNE)))).await;
    assert!(replies.iter().all(|reply| reply.status == 200));
    assert_eq!(store.count("session:").await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn anonymous_callers_are_not_locked_out_past_the_length_of_a_roster() {
    let store = MemoryStore::new();
    let legacy = Legacy::v2025().limits(SessionLimits::default().sessions(1040));
    let server = Server::serving(legacy, |builder| {
        let builder = builder.limits(mcp_axum::Limits::default().without_quotas());
        builder.anonymous().store(store.clone())
    });
    let stranger = server.client().without("authorization");
    for _ in 0..530 {
        stranger.initialize(JUNE).await;
    }
    assert_eq!(store.count("session:").await.unwrap(), 520);
}

#[tokio::test(start_paused = true)]
async fn no_principal_loses_a_session_to_anonymous_callers() {
    let legacy = Legacy::v2025().limits(SessionLimits::default().sessions(6));
    let server = Server::serving(legacy, |builder| builder.anonymous());
    let stranger = server.client().without("authorization");
    let mut kept = Vec::new();
    for _ in 0..5 {
        kept.push(server.session(JUNE).await);
    }
    stranger.initialize(JUNE).await;
    let last = stranger.initialize(JUNE).await;
    assert_eq!(last.ping().await, 200);

    kept.push(server.client().named("bob").initialize(JUNE).await);
    assert_eq!(last.ping().await, 404);
    assert_eq!(stranger.post(greeting(JUNE)).await.status, 503);
    assert_eq!(join_all(kept.iter().map(Client::ping)).await, [200; 6]);
}

fn crowded(store: &Severable, sessions: u64) -> Server {
    let legacy = Legacy::v2025().limits(SessionLimits::default().sessions(sessions));
    Server::serving(legacy, |builder| builder.store(store.clone()))
}

#[tokio::test(start_paused = true)]
async fn when_all_are_taken_those_who_have_the_most_give_way() {
    let store = MemoryStore::new();
    let servers = [(); 2].map(|()| crowded(&Severable::new(store.clone()), 12));
    let open =
        async |n: usize, who: &str| servers[n % 2].client().named(who).initialize(JUNE).await;
    let quiet = [open(0, "quiet").await, open(1, "quiet").await];
    let mut hoarded = Vec::new();
    for n in 0..40 {
        hoarded.push(open(n, ["ann", "bob"][n / 2 % 2]).await);
    }
    let newcomers = [open(0, "cy").await, open(1, "di").await];

    assert_eq!(store.count("session:").await.unwrap(), 12);
    for session in quiet.iter().chain(&newcomers).chain(&hoarded[36..]) {
        assert_eq!(session.ping().await, 200);
    }
    assert_eq!(hoarded[0].ping().await, 404);
}

#[tokio::test(start_paused = true)]
async fn a_start_reads_a_bounded_number_of_keys_however_many_sessions_there_are() {
    let store = MemoryStore::new();
    let link = Severable::new(store.clone());
    let client = crowded(&link, 1280).client();
    for n in 0..1500 {
        client
            .named(&format!("user{}", n % 150))
            .initialize(JUNE)
            .await;
    }
    assert_eq!(store.count("session:").await.unwrap(), 1280);
    assert!(link.keys_read() / 1500 < 140, "{}", link.keys_read());
}

#[tokio::test(start_paused = true)]
async fn a_delete_is_finished_whenever_its_client_hangs_up() {
    for step in 1..8 {
        let link = Severable::new(MemoryStore::new());
        let session = crowded(&link, 12).session(JUNE).await;
        let _stream = session.get().await;
        link.slow_down();
        let patience = std::time::Duration::from_millis(step * 10 - 5);
        let _ = tokio::time::timeout(patience, session.delete()).await;
        wait(1).await;
        assert_eq!(
            link.count("session:").await.unwrap() + link.count("roster:").await.unwrap(),
            0
        );
    }
}

#[tokio::test(start_paused = true)]
async fn starts_that_meet_an_outage_together_fail_together() {
    let link = Severable::new(MemoryStore::new());
    let client = crowded(&link, 12).client();
    link.slow_down();
    link.sever(true);
    let started = tokio::time::Instant::now();
    let replies = join_all((0..10).map(|_| client.post(greeting(JUNE)))).await;
    assert!(replies.iter().all(|reply| reply.status == 503));
    assert_eq!(started.elapsed().as_millis(), 10);
}
