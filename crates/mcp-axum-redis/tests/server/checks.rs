//! The bus on a real server. Takes its URL.

use futures_util::StreamExt;
use mcp_axum::store::Bus;
use mcp_axum::store::contract::check_bus;
use mcp_axum_redis::Redis;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let url = std::env::args().nth(1).expect("usage: redis-checks URL");
    let ours = Redis::connect(&url, "ours").await.unwrap();
    check_bus(&ours).await;

    let mut messages = ours.subscribe().await.unwrap();
    for (url, app) in [(url.clone(), "theirs"), (format!("{url}/1"), "ours")] {
        let other = Redis::connect(&url, app).await.unwrap();
        other.publish("of another app or database").await.unwrap();
    }
    ours.publish("ours").await.unwrap();
    assert_eq!(messages.next().await.unwrap(), "ours");

    let login = url.replace("redis://", "redis://nobody:secret-password@");
    for url in ["localhost", &login] {
        let error = Redis::connect(url, "ours").await.unwrap_err();
        assert!(!format!("{error} {error:?}").contains("secret-password"));
    }
    println!("ok");
}
