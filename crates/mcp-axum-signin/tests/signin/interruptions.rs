//! A write in several steps finishes or is undone, wherever it is cut off.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum_signin::User;
use tokio::time::sleep;

use crate::support::*;

/// Drops `work` after the store has had so many turns.
async fn hang_up_after(turns: usize, work: impl Future) {
    let wait = async {
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! { biased; _ = work => {}, () = wait => {} }
}

/// The paused clock moves only once every task is idle.
async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_client_that_hangs_up_gets_no_grant_past_the_limit_or_out_of_reach() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    for _ in 0..12 {
        let cut_off = async |turns| {
            let code = app.code("alice", &[]).await;
            hang_up_after(turns, app.redeem(&code, &[])).await;
        };
        join_all((0..20).map(cut_off)).await;
        settle().await;
        assert!(store.grants().await <= 100);
    }
    assert_eq!(store.grants().await, 100);

    hang_up_after(3, app.sign_in.disconnect_all(&User::new("alice"))).await;
    settle().await;
    assert_eq!(store.grants().await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_outage_at_any_step_leaves_the_code_good_and_nothing_out_of_reach() {
    for (step, retries) in (1..=12).flat_map(|step| [(step, true), (step, false)]) {
        let store = Watched::default();
        let app = App::on(store.clone(), settings()).await;
        let code = app.code("alice", &[]).await;
        store.fails_in.store(step, SeqCst);
        let first = app.redeem(&code, &[]).await;
        store.fails_in.store(0, SeqCst);
        assert_eq!(store.is_down.swap(false, SeqCst), first.status == 503);

        if first.status == 503 && retries {
            let tokens = app.redeem(&code, &[]).await.ok();
            sleep(Duration::from_secs(3600)).await;
            app.refresh(&tokens, &[]).await.ok();
        }
        sleep(Duration::from_secs(60)).await;
        app.sign_in
            .disconnect_all(&User::new("alice"))
            .await
            .unwrap();
        assert_eq!(store.grants().await, 0, "{step}");
    }
}
