//! The operator's list of the webhooks that fail.

use mcp_axum::operations::{FailingWebhook, Operations};
use mcp_axum::store::{MemoryStore, Store};

use crate::receiver::Receiver;
use crate::support::*;

async fn until_listed(operations: &Operations, count: usize) -> Vec<FailingWebhook> {
    until(async || operations.failing_webhooks().await.unwrap().len() == count).await;
    operations.failing_webhooks().await.unwrap()
}

#[tokio::test]
async fn a_webhook_is_listed_while_it_fails_for_its_own_tenant_and_with_no_secret() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let mcp = serve(builder().store(store.clone()), events(notes()));
    let params = json!({"delivery": {"url": format!("{}/hush?key=hush", receiver.url)}});
    let (alice, gus) = (client(&mcp, ALICE), client(&mcp, "gus/globex"));
    let subscribed = receiver.subscribe(&alice, params.clone()).await;
    receiver.subscribe(&gus, json!({})).await;
    receiver
        .subscribe(&client(&mcp, "ida/initech"), json!({}))
        .await;
    receiver.answer(|_| 500);
    emit(&mcp, [1]).await;
    emit_to(&mcp, "globex", [1]).await;

    let all = mcp.operations();
    let listed = until_listed(&all, 2).await;
    assert!(!format!("{listed:?}").contains("hush") && !format!("{listed:?}").contains("whsec"));
    let acme = all.clone().for_tenant("acme").unwrap();
    let [own] = &acme.failing_webhooks().await.unwrap()[..] else {
        panic!()
    };
    assert_eq!(own.id, subscribed["id"]);
    assert_eq!(
        [&own.event, &own.subject, &own.failure],
        ["note.added", "alice", "http_5xx"]
    );
    assert_eq!(format!("http://{}", own.host), receiver.url);
    let namesake = all.clone().for_tenant_of(["other"], "acme");
    assert!(namesake.failing_webhooks().await.unwrap().is_empty());

    // One ends and one recovers. Neither waits for a reader to leave the index.
    receiver.unsubscribe(&gus, json!({})).await.result();
    receiver.answer(|_| 200);
    until(async || {
        receiver.subscribe(&alice, params.clone()).await;
        emit(&mcp, [2]).await;
        store.count("failing-webhook:").await.unwrap() == 0
    })
    .await;
    until_listed(&all, 0).await;
}

#[tokio::test]
async fn a_tenant_with_many_that_fail_neither_lengthens_the_list_nor_hides_another() {
    let (store, receiver) = (MemoryStore::new(), Receiver::start().await);
    let mcp = serve(builder().store(store.clone()), events(notes()));
    let many = (0..FailingWebhook::MOST + 5).map(|n| format!("user{n}/acme"));
    for token in many.chain(["gus/globex", "ida/initech"].map(str::to_owned)) {
        receiver.subscribe(&client(&mcp, &token), json!({})).await;
    }
    receiver.answer(|_| 410);
    for tenant in ["acme", "globex", "initech"] {
        emit_to(&mcp, tenant, [1]).await;
    }
    let marked = async || store.count("failing-webhook:").await.unwrap() as usize;
    until(async || marked().await == FailingWebhook::MOST + 7).await;
    let listed = mcp.operations().failing_webhooks().await.unwrap();
    assert_eq!(listed.len(), FailingWebhook::MOST);
    assert_eq!(
        listed
            .iter()
            .filter(|it| !it.subject.starts_with("user"))
            .count(),
        2
    );
}
