//! A bus on `PUBLISH` and `SUBSCRIBE`.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcp_axum::host::warn_repeated;
use mcp_axum::store::{BusStream, StoreError};
use redis::aio::{PubSubSink, PubSubStream};
use redis::{Client, RedisResult};
use tokio::time::timeout;

use crate::connection::{CommandConnection, TIMEOUT};

/// How long a subscriber stays quiet before it checks that the server is still there.
const PING_AFTER: Duration = Duration::from_secs(5);

pub(crate) async fn publish(
    link: &CommandConnection,
    channel: &str,
    message: &str,
) -> Result<(), StoreError> {
    let mut publish = redis::cmd("PUBLISH");
    publish.arg(channel).arg(message);
    link.run(|mut connection| async move { publish.exec_async(&mut connection).await })
        .await
}

/// The client never connects a subscriber again by itself, so every gap ends the stream.
pub(crate) async fn subscribe(client: &Client, channel: &str) -> Result<BusStream, StoreError> {
    let subscriber = with_timeout(async {
        let mut subscriber = client.get_async_pubsub().await?;
        subscriber.subscribe(channel).await?;
        Ok(subscriber.split())
    });
    let messages = stream::unfold(subscriber.await?, |(mut sink, mut messages)| async move {
        let message = next_message(&mut sink, &mut messages).await;
        let message =
            message.inspect_err(|error| warn_repeated("the bus lost its connection", error));
        Some((message.ok()?, (sink, messages)))
    });
    Ok(Box::pin(messages))
}

async fn next_message(
    sink: &mut PubSubSink,
    messages: &mut PubSubStream,
) -> Result<String, StoreError> {
    loop {
        if let Ok(message) = timeout(PING_AFTER, messages.next()).await {
            let message = message.ok_or_else(|| StoreError::new("the server closed it"))?;
            return message.get_payload().map_err(StoreError::new);
        }
        with_timeout(sink.ping::<redis::Value>()).await?;
    }
}

async fn with_timeout<T>(step: impl Future<Output = RedisResult<T>>) -> Result<T, StoreError> {
    let answer = timeout(2 * TIMEOUT, step).await;
    let answer = answer.map_err(|_| StoreError::new("Redis did not answer in time"))?;
    answer.map_err(StoreError::new)
}
