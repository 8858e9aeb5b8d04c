use axum::body::Body;
use axum::http::Request;
use mcp_axum::testing::TestClient;
use orders::{READ, WRITE};
use serde_json::{Value, json};

use crate::Shop;

#[tokio::test]
async fn a_route_a_tool_and_a_resource_give_the_same_order() {
    let shop = Shop::open().await;
    let order = shop.order(1).await;
    assert_eq!(order["item"], "keyboard");

    let route = shop.get(&shop.token("acme", READ), "/orders/1").await;
    assert_eq!(route.body, order);
    let resource = shop.client("acme").read("orders://1").await.text();
    assert_eq!(serde_json::from_str::<Value>(&resource).unwrap(), order);
}

#[tokio::test]
async fn a_tenant_lists_only_its_own_orders() {
    let shop = Shop::open().await;
    let listed = shop.client("acme").call("list_orders", json!({})).await;
    let own = json!({"orders": [shop.order(2).await, shop.order(1).await]});
    assert_eq!(*listed.structured(), own);
    assert_eq!(
        shop.get(&shop.token("acme", READ), "/orders").await.body,
        own
    );
}

#[tokio::test]
async fn another_tenants_order_is_answered_as_a_missing_one() {
    let shop = Shop::open().await;
    let acme = shop.client("acme");
    for (tool, others) in [
        ("get_order", json!({})),
        (
            "change_order",
            json!({"quantity": 1, "idempotency_key": "k"}),
        ),
        ("cancel_order", json!({"idempotency_key": "k"})),
        ("quote_shipping", json!({})),
        ("ship_order", json!({"quote": "q", "idempotency_key": "k"})),
    ] {
        let arguments = |id: u32| {
            let mut arguments = others.clone();
            arguments["id"] = id.into();
            arguments
        };
        let theirs = acme.call(tool, arguments(3)).await;
        assert_eq!(theirs.tool_error(), "order not found", "{tool}");
        assert_eq!(
            theirs.message(),
            acme.call(tool, arguments(9)).await.message()
        );
    }

    let read = async |uri| acme.read(uri).await.error().to_string().replace(uri, "URI");
    assert_eq!(read("orders://3").await, read("orders://9").await);

    let token = shop.token("acme", READ);
    let theirs = shop.get(&token, "/orders/3").await;
    assert_eq!(theirs.status, 404);
    assert_eq!(theirs, shop.get(&token, "/orders/9").await);
}

#[tokio::test]
async fn a_write_needs_the_write_scope_even_to_be_replayed() {
    let shop = Shop::open().await;
    let (reader, writer) = (shop.token("acme", READ), shop.token("acme", WRITE));
    let order = json!({"item": "cable", "quantity": 1, "idempotency_key": "k"});
    assert_eq!(shop.post(&writer, "/orders", "k", &order).await.status, 201);

    let route = shop.post(&reader, "/orders", "k", &order).await;
    let client = TestClient::new(&shop.mcp).token(&reader);
    let tool = client.call("create_order", order).await;
    assert_eq!((route.status.as_u16(), tool.status().as_u16()), (403, 403));
    let challenge = &tool.headers()["www-authenticate"];
    assert!(
        challenge
            .to_str()
            .unwrap()
            .contains(r#"scope="orders:write orders:read""#)
    );
    assert_eq!(route.headers["www-authenticate"], challenge);
}

#[tokio::test]
async fn routes_need_a_token_and_other_paths_stay_not_found() {
    let shop = Shop::open().await;
    for (path, status) in [("/orders", 401), ("/orders/1", 401), ("/elsewhere", 404)] {
        let request = Request::get(path).body(Body::empty()).unwrap();
        assert_eq!(shop.send(request).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn a_token_with_no_tenant_sees_nothing() {
    let shop = Shop::open().await;
    let token = shop.issuer.token("user").scopes([READ]).sign();
    assert_eq!(shop.get(&token, "/orders").await.status, 403);
    let client = TestClient::new(&shop.mcp).token(&token);
    let reply = client.call("list_orders", json!({})).await;
    assert_eq!(reply.tool_error(), "The token names no tenant.");
}

#[tokio::test]
async fn a_database_error_is_not_shown() {
    let shop = Shop::open().await;
    sqlx::raw_sql("DROP TABLE orders")
        .execute(&shop.db)
        .await
        .unwrap();
    let reply = shop.client("acme").call("list_orders", json!({})).await;
    assert_eq!(
        *reply.error(),
        json!({"code": -32603, "message": "internal error"})
    );
}
