//! A request has one answer, however its pages are clicked.

use std::time::Duration;

use mcp_axum_signin::User;

use crate::support::*;

const ALICE: Pairs<'_> = &[("cookie", "alice")];
const SAME_REQUEST: Pairs<'_> = &[("nonce", "same")];

#[tokio::test(start_paused = true)]
async fn a_double_click_on_allow_connects_once() {
    let store = Watched::default();
    let app = App::on(store.clone(), settings()).await;
    // The browser has dropped the first reply.
    let page = app.authorize("alice", &[]).await;
    let (first, second) = tokio::join!(
        app.answer(&page, "allow", ALICE),
        app.answer(&page, "allow", ALICE)
    );
    assert_eq!(first.sent("code"), second.sent("code"));
    app.redeem(&second.sent("code"), &[]).await.ok();
    app.answer(&page, "allow", ALICE)
        .await
        .assert_says("is connected");

    // The client has the first reply, and is still redeeming it.
    let page = app.authorize("alice", &[]).await;
    let code = app.answer(&page, "allow", ALICE).await.sent("code");
    let (second, tokens) = tokio::join!(app.answer(&page, "allow", ALICE), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        app.redeem(&code, &[]).await
    });
    second.assert_says("is connected");
    app.verify(&tokens).await.unwrap();
    assert_eq!(store.grants().await, 2);
}

#[tokio::test]
async fn a_cancel_reaches_the_client_after_a_double_click_or_a_change_of_user() {
    let app = App::new().await;
    for user in ["alice", "bob", ""] {
        let page = app.authorize("alice", &[]).await;
        for _ in 0..2 {
            let reply = app.answer(&page, "deny", &[("cookie", user)]).await;
            assert_eq!(reply.sent("error"), "access_denied");
        }
        app.answer(&page, "allow", ALICE)
            .await
            .assert_says("You cancelled");
    }
}

#[tokio::test]
async fn an_allow_after_a_change_of_user_offers_to_start_again() {
    let app = App::new().await;
    let page = app.authorize("alice", &[]).await;
    let refusal = app.answer(&page, "allow", &[("cookie", "bob")]).await;
    refusal.assert_stops("no longer logged in");
    app.get(&refusal.attribute("href"), "bob")
        .await
        .assert_says("<bdi>bob</bdi>");
}

#[tokio::test]
async fn another_tab_and_going_back_are_told_the_first_answer() {
    for (answer, words) in [("allow", "already allowed"), ("deny", "You cancelled")] {
        let app = App::on(Watched::default(), settings()).await;
        let open = || app.authorize("alice", SAME_REQUEST);
        let (one, other) = tokio::join!(open(), open());
        assert_eq!(app.answer(&one, answer, ALICE).await.status, 303);
        for again in ["allow", "deny"] {
            app.answer(&other, again, ALICE).await.assert_says(words);
        }
        let back = open().await;
        back.assert_says(words);
        assert!(!back.body.contains("<form"));
    }
}

#[tokio::test]
async fn a_late_cancel_does_not_undo_a_connection() {
    let app = App::new().await;
    let page = app.authorize("alice", SAME_REQUEST).await;
    let tokens = app.allow(&page, "alice", &[("access", "read")]).await;
    app.answer(&page, "deny", ALICE)
        .await
        .assert_says("for reading only");
    app.verify(&tokens).await.unwrap();

    app.sign_in
        .disconnect_all(&User::new("alice"))
        .await
        .unwrap();
    app.authorize("alice", SAME_REQUEST)
        .await
        .assert_says("<form");
}

#[tokio::test]
async fn of_answers_that_race_only_one_goes_to_the_client() {
    let app = App::on(Watched::default(), settings()).await;
    let open = || app.authorize("alice", SAME_REQUEST);
    let (one, other) = (open().await, open().await);
    let (allow, deny) = tokio::join!(
        app.answer(&one, "allow", ALICE),
        app.answer(&other, "deny", ALICE)
    );
    assert_eq!(allow.status + deny.status, 200 + 303);
}

#[tokio::test(start_paused = true)]
async fn a_page_lasts_fifteen_minutes() {
    let app = App::new().await;
    let page = app.authorize("alice", &[]).await;
    tokio::time::advance(Duration::from_mins(15)).await;
    app.answer(&page, "allow", ALICE)
        .await
        .assert_stops("expired");
}
