use mcp_axum::testing::{TestClient, TestReply};
use orders::READ;
use serde_json::{Value, json};

use crate::Shop;

async fn quote(client: &TestClient, id: i64) -> Value {
    let offer = client.call("quote_shipping", json!({"id": id})).await;
    offer.structured()["quote"].clone()
}

async fn ship(client: &TestClient, id: i64, quote: &Value) -> TestReply {
    let arguments = json!({"id": id, "quote": quote, "idempotency_key": "k"});
    client.call("ship_order", arguments).await
}

#[tokio::test]
async fn a_quote_from_a_route_ships_the_order_through_a_tool() {
    let shop = Shop::open().await;
    let offer = shop.get(&shop.token("acme", READ), "/orders/1/quote").await;
    ship(&shop.client("acme"), 1, &offer.body["quote"]).await;

    let order = shop.order(1).await;
    assert_eq!(order["status"], "shipped");
    assert_eq!(order["shipping_cents"], 500);
}

#[tokio::test]
async fn forged_stale_and_misplaced_quotes_are_refused_alike() {
    let shop = Shop::open().await;
    let acme = shop.client("acme");
    let forged = ship(&acme, 1, &json!("forged")).await.tool_error();
    assert!(forged.contains("quote"));

    let of_another_order = quote(&acme, 2).await;
    let of_another_tenant = quote(&shop.client("globex"), 3).await;
    let stale = quote(&acme, 1).await;
    for quote in [of_another_order, of_another_tenant] {
        assert_eq!(ship(&acme, 1, &quote).await.tool_error(), forged);
    }
    let change = json!({"id": 1, "quantity": 50, "idempotency_key": "k"});
    acme.call("change_order", change).await;
    assert_eq!(ship(&acme, 1, &stale).await.tool_error(), forged);
    assert_eq!(shop.order(1).await["status"], "open");
}

#[tokio::test]
async fn a_voucher_works_once_and_only_for_its_owner() {
    let shop = Shop::open().await;
    let acme = shop.client("acme");
    let shipment = ship(&acme, 1, &quote(&acme, 1).await).await;
    let voucher = &shipment.structured()["voucher"];
    let order =
        |key| json!({"item": "cable", "quantity": 1, "voucher": voucher, "idempotency_key": key});

    let stolen = shop.client("globex").call("create_order", order("a")).await;
    let first = acme.call("create_order", order("a")).await;
    let retry = acme.call("create_order", order("a")).await;
    let second = acme.call("create_order", order("b")).await;

    assert_eq!(first.structured()["unit_cents"], 630);
    assert_eq!(retry.structured(), first.structured());
    assert_eq!(second.tool_error(), stolen.tool_error());
    assert_eq!(shop.order_count().await, 4);
}

#[tokio::test]
async fn the_carriers_rate_limit_says_when_to_retry() {
    let shop = Shop::open().await;
    let acme = shop.client("acme");
    let mut refusal = None;
    for _ in 0..100 {
        let reply = acme.call("quote_shipping", json!({"id": 1})).await;
        if reply.result()["isError"] == true {
            refusal = Some(reply);
            break;
        }
    }

    let refusal = refusal.expect("the carrier refuses");
    assert!(
        refusal
            .tool_error()
            .starts_with("The carrier is rate limited. Retry in ")
    );
    assert_eq!(refusal.result()["_meta"]["mcp-axum/retry"]["safe"], true);
    assert!(quote(&shop.client("globex"), 3).await.is_string());
}

#[tokio::test]
async fn a_shipment_is_one_event_for_its_own_tenant() {
    let shop = Shop::open().await;
    let (acme, globex) = (shop.client("acme"), shop.client("globex"));
    let poll = async |client: &TestClient, cursor: &Value| {
        let params = json!({"name": "order.shipped", "cursor": cursor});
        client.request("events/poll", params).await.result().clone()
    };
    let ours = poll(&acme, &Value::Null).await;
    let theirs = poll(&globex, &Value::Null).await;
    let quote = quote(&acme, 1).await;
    ship(&acme, 1, &quote).await;
    assert!(ship(&acme, 1, &quote).await.is_replay());

    let events = &poll(&acme, &ours["cursor"]).await["events"];
    assert_eq!(events.as_array().unwrap().len(), 1);
    assert_eq!(events[0]["data"], json!({"id": 1, "shipping_cents": 500}));
    assert_eq!(poll(&globex, &theirs["cursor"]).await["events"], json!([]));
}
