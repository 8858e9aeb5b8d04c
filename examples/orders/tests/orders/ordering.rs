use orders::WRITE;
use serde_json::json;

use crate::Shop;

#[tokio::test]
async fn a_retried_tool_call_places_one_order() {
    let shop = Shop::open().await;
    let acme = shop.client("acme");
    let order = json!({"item": "cable", "quantity": 3, "idempotency_key": "k"});
    let question = json!({"tool": "create_order", "idempotency_key": "k"});
    let before = acme.call("call_status", question.clone()).await;
    assert_eq!(before.structured()["status"], "unused");

    let first = acme.call("create_order", order.clone()).await;
    let retry = acme.call("create_order", order).await;
    assert!(retry.is_replay() && !first.is_replay());
    assert_eq!(first.structured(), retry.structured());
    assert_eq!(shop.order(4).await, *first.structured());
    assert_eq!(shop.order_count().await, 4);

    let after = acme.call("call_status", question.clone()).await;
    assert_eq!(after.structured()["result"]["structuredContent"]["id"], 4);
    let stranger = shop.client("globex").call("call_status", question).await;
    assert_eq!(stranger.structured()["status"], "unused");
}

#[tokio::test]
async fn a_retried_post_places_one_order() {
    let shop = Shop::open().await;
    let token = shop.token("acme", WRITE);
    let order = json!({"item": "cable", "quantity": 3});

    let first = shop.post(&token, "/orders", "k", &order).await;
    let retry = shop.post(&token, "/orders", "k", &order).await;
    assert_eq!(first.status, 201);
    assert_eq!((retry.status, retry.body), (first.status, first.body));
    assert_eq!(retry.headers["idempotent-replayed"], "true");

    let other = json!({"item": "cable", "quantity": 4});
    assert_eq!(shop.post(&token, "/orders", "k", &other).await.status, 422);
    assert_eq!(shop.order_count().await, 4);
}

#[tokio::test]
async fn a_bad_order_is_refused_with_the_name_of_its_field() {
    let shop = Shop::open().await;
    let token = shop.token("acme", WRITE);
    for (field, value) in [
        ("quantity", json!(0)),
        ("quantity", json!(65536)),
        ("item", json!("tea")),
    ] {
        let mut order = json!({"item": "cable", "quantity": 1, "idempotency_key": "k"});
        order[field] = value;
        let route = shop.post(&token, "/orders", "k", &order).await;
        assert_eq!(route.status, 422);
        assert!(route.body.to_string().contains(field), "{route:?}");
        let tool = shop.client("acme").call("create_order", order).await;
        assert!(tool.tool_error().contains(field), "{tool:?}");
    }
    assert_eq!(shop.order_count().await, 3);
}

#[tokio::test]
async fn only_the_users_confirmation_cancels_an_order() {
    let shop = Shop::open().await;
    let claiming = json!({"id": 1, "approved": true, "idempotency_key": "k"});
    let refusal = shop.client("acme").call("cancel_order", claiming).await;
    assert!(refusal.tool_error().contains("unknown argument 'approved'"));
    let arguments = json!({"id": 1, "idempotency_key": "k"});
    let answering = |ok| shop.client("acme").accept("cancel", json!({"ok": ok}));

    let asked = shop
        .client("acme")
        .call("cancel_order", arguments.clone())
        .await;
    let question = &asked.result()["inputRequests"]["cancel"]["params"]["message"];
    assert_eq!(question, "Cancel order 1, 2 x keyboard?");
    let declined = answering(false)
        .call("cancel_order", arguments.clone())
        .await;
    assert!(declined.tool_error().contains("did not confirm"));
    assert_eq!(shop.order(1).await["status"], "open");

    answering(true).call("cancel_order", arguments).await;
    assert_eq!(shop.order(1).await["status"], "cancelled");
    let again = json!({"id": 1, "idempotency_key": "another"});
    let refused = answering(true).call("cancel_order", again).await;
    assert_eq!(refused.tool_error(), "The order is already cancelled.");
}

#[tokio::test]
async fn an_order_that_changes_before_the_answer_is_asked_about_again() {
    let shop = Shop::open().await;
    let acme = shop.client("acme");
    let mut call = json!({"name": "cancel_order", "arguments": {"id": 1, "idempotency_key": "k"}});
    let asked = acme.request("tools/call", call.clone()).await;
    let change = json!({"id": 1, "quantity": 9, "idempotency_key": "k"});
    acme.call("change_order", change).await;

    call["requestState"] = asked.result()["requestState"].clone();
    call["inputResponses"] = json!({"cancel": {"action": "accept", "content": {"ok": true}}});
    let asked = acme.request("tools/call", call).await;
    let question = &asked.result()["inputRequests"]["cancel"]["params"]["message"];
    assert_eq!(question, "Cancel order 1, 9 x keyboard?");
}
