//! Refresh tokens: rotation, the grace period, and the app's say.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;
use mcp_axum_signin::User;

use crate::support::*;

#[tokio::test]
async fn processes_that_refresh_together_all_stay_signed_in() {
    let store = Watched::default();
    let one = App::on(store.clone(), settings()).await;
    let two = App::on(store, settings()).await;
    let first = one.connect("alice", &[]).await;
    let replies = join_all(
        [&one, &two]
            .repeat(8)
            .into_iter()
            .map(|app| app.refresh(&first, &[])),
    )
    .await;
    for reply in &replies {
        assert_eq!(
            reply.text("refresh_token"),
            replies[0].text("refresh_token")
        );
        assert_ne!(reply.text("refresh_token"), first.text("refresh_token"));
        one.verify(reply).await.unwrap();
    }
    // One that comes later still is brought up to date.
    let newest = one.refresh(&two.refresh(&replies[0], &[]).await, &[]).await;
    assert_eq!(
        two.refresh(&first, &[]).await.text("refresh_token"),
        newest.text("refresh_token")
    );
}

#[tokio::test]
async fn reuse_after_the_grace_period_ends_the_grant() {
    let app = App::with(settings().refresh_grace(Duration::from_millis(20))).await;
    let first = app.connect("alice", &[]).await;
    let second = app.refresh(&first, &[]).await;
    tokio::time::sleep(Duration::from_millis(30)).await;
    let third = app.refresh(&second, &[]).await.ok();
    app.verify(&third).await.unwrap();

    assert_eq!(
        app.refresh(&first, &[]).await.error(),
        (400, "invalid_grant".into())
    );
    app.assert_ended(&third).await;
}

#[tokio::test]
async fn a_spent_token_works_until_the_newer_one_is_used() {
    let app = App::with(settings().refresh_grace(Duration::from_millis(1))).await;
    let first = app.connect("alice", &[]).await;
    let second = app.refresh(&first, &[]).await;
    for _ in 0..2 {
        tokio::time::sleep(Duration::from_millis(5)).await;
        let late = app.refresh(&first, &[]).await.ok();
        assert_eq!(late.text("refresh_token"), second.text("refresh_token"));
        app.verify(&late).await.unwrap();
    }
    let third = app.refresh(&second, &[]).await.ok();
    assert_eq!(app.refresh(&first, &[]).await.status, 400);
    app.assert_ended(&third).await;
}

#[tokio::test]
async fn a_made_up_token_or_another_client_ends_nothing() {
    let app = App::with(settings().refresh_grace(Duration::ZERO)).await;
    let tokens = app.connect("alice", &[]).await;
    let real = tokens.text("refresh_token");
    let grant = real.split('.').next().unwrap();
    for change in [
        ("refresh_token", &*format!("{grant}.a.b")),
        ("refresh_token", &real[..real.len() - 1]),
        ("refresh_token", &real.replacen('.', ".a", 1)),
        ("refresh_token", &tokens.text("access_token")),
        ("client_id", "other"),
    ] {
        assert_eq!(
            app.refresh(&tokens, &[change]).await.error(),
            (400, "invalid_grant".into())
        );
    }
    app.refresh(&tokens, &[("client_id", "fixed")]).await.ok();
}

#[tokio::test]
async fn a_refresh_can_narrow_the_scopes_but_not_widen_them() {
    let app = App::new().await;
    let tokens = app.connect("alice", &[("scope", "read write")]).await;
    assert_eq!(
        app.refresh(&tokens, &[("scope", "read admin")])
            .await
            .text("error"),
        "invalid_scope"
    );
    let narrow = app
        .refresh(&tokens, &[("scope", "write offline_access")])
        .await;
    assert_eq!(app.scopes(&narrow).await, "write");
    assert_eq!(
        app.scopes(&app.refresh(&narrow, &[]).await).await,
        "read write"
    );

    let asked = [("scope", "read admin")];
    let guests = app.connect("guest", &asked).await;
    assert_eq!(
        app.scopes(&app.refresh(&guests, &asked).await).await,
        "read"
    );
}

#[tokio::test]
async fn the_app_is_asked_at_each_refresh() {
    let alice = User::new("alice").with_tenant("acme");
    let says = Arc::new(Mutex::new(Ok::<_, StatusCode>(Some(alice.clone()))));
    let heard = says.clone();
    let app = App::with(
        with_login(unchecked())
            .refresh_grace(Duration::ZERO)
            .on_refresh(move |user| {
                assert_eq!((user.subject(), user.tenant()), ("alice", Some("acme")));
                std::future::ready(heard.lock().unwrap().clone())
            }),
    )
    .await;
    let tokens = app.connect("alice@acme", &[("scope", "read write")]).await;

    *says.lock().unwrap() = Err(StatusCode::INTERNAL_SERVER_ERROR);
    assert_eq!(app.refresh(&tokens, &[]).await.status, 503);
    *says.lock().unwrap() = Ok(Some(alice.clone().with_scopes(["read", "admin"])));
    assert_eq!(app.scopes(&app.refresh(&tokens, &[]).await).await, "read");

    for gone in [None, Some(User::new("alice").with_tenant("rival"))] {
        *says.lock().unwrap() = Ok(Some(alice.clone()));
        let tokens = app.connect("alice@acme", &[]).await;
        *says.lock().unwrap() = Ok(gone);
        assert_eq!(
            app.refresh(&tokens, &[]).await.text("error"),
            "invalid_grant"
        );
        app.assert_ended(&tokens).await;
    }
}

#[tokio::test]
async fn the_app_is_asked_when_a_code_is_redeemed() {
    let says = Arc::new(Mutex::new(Err(StatusCode::INTERNAL_SERVER_ERROR)));
    let heard = says.clone();
    let ask = move |_| std::future::ready(heard.lock().unwrap().clone());
    let app = App::with(with_login(unchecked()).on_refresh(ask)).await;
    let code = app.code("alice", &[("scope", "read write")]).await;
    assert_eq!(app.redeem(&code, &[]).await.status, 503);
    *says.lock().unwrap() = Ok(Some(User::new("alice").with_scopes(["read"])));
    assert_eq!(app.scopes(&app.redeem(&code, &[]).await).await, "read");

    let code = app.code("bob", &[]).await;
    // The code stays spent, even when someone else has taken the name.
    for answer in [None, Some(User::new("bob"))] {
        *says.lock().unwrap() = Ok(answer);
        assert_eq!(app.redeem(&code, &[]).await.text("error"), "invalid_grant");
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_grant_ends() {
    let (app, day) = (App::new().await, Duration::from_secs(24 * 3600));
    let mut tokens = app.connect("alice", &[]).await;
    for _ in 0..2 {
        tokio::time::advance(29 * day).await;
        tokens = app.refresh(&tokens, &[]).await.ok();
    }
    tokio::time::advance(30 * day).await;
    app.assert_ended(&tokens).await;
}

#[tokio::test]
async fn a_grant_in_use_ends_with_its_lifetime() {
    let second = Duration::from_secs(1);
    let app = App::with(settings().token_lifetime(second).grant_lifetime(second)).await;
    let (mut tokens, began) = (app.connect("alice", &[]).await, std::time::Instant::now());
    loop {
        let asked_after = began.elapsed();
        tokens = app.refresh(&tokens, &[]).await;
        if tokens.status != 200 {
            break;
        }
        assert!(asked_after < 2 * second);
        tokio::time::sleep(second / 10).await;
    }
    assert_eq!(tokens.text("error"), "invalid_grant");
}
