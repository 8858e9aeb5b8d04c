//! The forms.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::*;

#[tokio::test]
async fn a_switch_stops_calls_until_it_is_turned_on_and_both_changes_are_logged() {
    let shop = Shop::new();
    let agent = shop.agent("bo", "acme", "cli");
    let form = [
        ("off", "tool"),
        ("tool", " Ping "),
        ("tenant", ""),
        ("reason", "It is slow."),
    ];
    let done = shop.submit("ada", "switches", &form).await;
    assert_eq!(done.headers["location"], "?done=off&page=switches");
    assert!(
        agent
            .call("ping", json!({}))
            .await
            .tool_error()
            .contains("It is slow.")
    );
    assert!(shop.page("ada", "tools").await.contains("It is slow."));
    assert!(
        shop.page("ada", "overview")
            .await
            .contains("1 switch is off")
    );

    let switch = attribute(&shop.page("eve", "switches").await, r#"name="on" value="#);
    for done in ["on", "already"] {
        let seen = shop.submit("eve", "switches", &[("on", &switch)]).await;
        assert_eq!(
            seen.headers["location"],
            format!("?done={done}&page=switches")
        );
    }
    assert_eq!(agent.call("ping", json!({})).await.text(), "pong");
    assert!(
        shop.page("ada", "log&subject=ada")
            .await
            .contains("Turned off the tool ping")
    );
    assert!(
        shop.page("ada", "log&subject=eve")
            .await
            .contains("Turned on the tool ping")
    );
}

#[tokio::test]
async fn each_form_sets_its_own_kind_of_switch() {
    let shop = Shop::new();
    for form in [
        &[WRITES, ("tenant", "acme")][..],
        &[("off", "client"), ("client", "cli")],
        &[("off", "tenant"), ("tenant", "globex")],
    ] {
        assert_eq!(shop.submit("ada", "switches", form).await.status, 303);
    }
    let off = [
        "all writes for the tenant acme",
        "everything for the tenant globex",
        "the client cli for everyone",
    ];
    assert_eq!(shop.off().await, off);
}

#[tokio::test]
async fn a_refused_form_says_why_and_keeps_what_was_typed() {
    let shop = Shop::new();
    for (field, why) in [
        (("off", "tenant"), "Give the tenant"),
        (("off", "client"), "Give the client"),
        (("off", "tool"), "no tool named `pong`"),
    ] {
        let form = [field, ("tool", "pong"), ("reason", "An incident.")];
        let seen = shop.submit("ada", "switches", &form).await;
        assert_eq!(seen.status, 422);
        assert!(seen.text.contains(why) && seen.text.contains(r#"value="An incident.""#));
    }
    assert_eq!(
        shop.submit("ada", "switches", &[("on", "{")]).await.status,
        404
    );
    assert_eq!(shop.off().await, [""; 0]);
}

#[tokio::test]
async fn a_forged_form_changes_nothing() {
    let shop = Shop::new();
    let agent = shop.agent("bo", "acme", "cli");
    let task = start_task(&agent).await;
    let (own, others) = (shop.ticket("ada").await, shop.ticket("eve").await);
    let (namesakes, from_here) = (
        shop.ticket("ada/acme").await,
        ("sec-fetch-site", "same-origin"),
    );
    for (ticket, header) in [
        ("", from_here),
        (&own[1..], from_here),
        (&others, from_here),
        (&namesakes, from_here),
        (&own, ("sec-fetch-site", "cross-site")),
        (&own, ("sec-fetch-site", "same-site")),
        (&own, ("origin", "http://other.test")),
        (&own, ("origin", "http://shop.test:81")),
        (&own, ("origin", "null")),
    ] {
        let form = [WRITES, ("cancel", &task), ("ticket", ticket)];
        for page in ["?page=switches", "?page=tasks"] {
            let seen = shop
                .send(page, &[("cookie", "ada"), header], Some(&form))
                .await;
            assert_eq!(seen.status, 403, "{header:?}");
        }
    }
    shop.page("ada", &format!("switches&off=writes&ticket={own}"))
        .await;
    shop.page("ada", &format!("tasks&cancel={task}&ticket={own}"))
        .await;
    assert_eq!(shop.off().await, [""; 0]);
    assert_eq!(task_status(&agent, &task).await, "working");
}

#[tokio::test]
async fn one_instances_form_is_good_on_another_and_over_plain_http() {
    let store = Flaky::default();
    let [one, other] = [(); 2].map(|()| Shop::with(builder(&store), tools()));
    let ticket = one.ticket("ada").await;
    for origin in ["http://shop.test", "http://proxy.test"] {
        let headers = [
            ("cookie", "ada"),
            ("origin", origin),
            ("x-forwarded-host", "proxy.test"),
        ];
        let form = [WRITES, ("ticket", &ticket)];
        assert_eq!(
            other
                .send("?page=switches", &headers, Some(&form))
                .await
                .status,
            303
        );
    }
    assert_eq!(one.off().await, ["all writes for everyone"]);
}

#[tokio::test]
async fn a_task_is_cancelled_from_its_list() {
    let shop = Shop::new();
    let agent = shop.agent("bo", "acme", "cli");
    let task = start_task(&agent).await;
    let listed = attribute(&shop.page("ada", "tasks").await, r#"name="cancel" value="#);
    let seen = shop.submit("ada", "tasks", &[("cancel", &listed)]).await;
    assert_eq!(seen.headers["location"], "?done=cancelled&page=tasks");
    assert_eq!(task_status(&agent, &task).await, "cancelled");
    assert!(
        shop.page("ada", "tasks")
            .await
            .contains("No task is running")
    );
    assert!(
        shop.page("ada", "log&subject=ada")
            .await
            .contains("Cancelled the task")
    );
}

#[tokio::test]
async fn while_the_store_is_down_each_page_says_so_and_the_switches_are_still_shown() {
    let store = Flaky::default();
    let shop = Shop::with(builder(&store), tools());
    shop.submit("ada", "switches", &[WRITES, ("reason", "A restore.")])
        .await;
    store.is_down.store(true, SeqCst);
    for page in ["overview", "log", "export", "tasks"] {
        let seen = shop.get("ada", &format!("?page={page}")).await;
        assert_eq!(seen.status, 503, "{page}");
        assert!(seen.text.contains("The store is down") && seen.text.contains("?page=switches"));
        assert!(!seen.text.contains("db.internal"));
    }
    assert!(shop.page("ada", "switches").await.contains("A restore."));
    let unsaved = shop
        .submit("ada", "switches", &[("off", "client"), ("client", "cli")])
        .await;
    assert_eq!(unsaved.status, 503);
    assert!(
        unsaved.text.contains("may not have been saved") && unsaved.text.contains("A restore.")
    );
}
