use std::pin::Pin;

use futures_util::Stream;
use tokio::sync::broadcast;

use super::{StoreFuture, Transaction};

/// The messages that a [`Bus`] delivers.
pub type BusStream = Pin<Box<dyn Stream<Item = String> + Send>>;

/// Carries short messages to every instance, the sender included.
///
/// A message only says that something changed, so order and repeats do not matter. An unnoticed
/// loss does. [`contract::check_bus`](super::contract::check_bus) tests an implementation.
pub trait Bus: Send + Sync + 'static {
    /// Sends a message of ASCII text, at most 4,096 bytes long.
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()>;

    /// Has the store's transaction send the message when it commits, and says whether it will.
    ///
    /// The default says no. The library then publishes after the commit, and a crash between the
    /// two loses the message.
    fn publish_in<'a>(
        &'a self,
        transaction: &'a mut dyn Transaction,
        message: &'a str,
    ) -> StoreFuture<'a, bool> {
        let _ = (transaction, message);
        Box::pin(async { Ok(false) })
    }

    /// Delivers every message published after this returns.
    ///
    /// The stream must end as soon as it may have missed one. The library then subscribes again
    /// and has every client refresh.
    fn subscribe(&self) -> StoreFuture<'_, BusStream>;
}

/// A [`Bus`] within one process. Its clones are the same bus.
#[derive(Debug, Clone)]
pub struct MemoryBus(broadcast::Sender<String>);

impl MemoryBus {
    /// A bus on which a subscriber can fall 1,024 messages behind before its stream ends.
    pub fn new() -> Self {
        Self(broadcast::Sender::new(1024))
    }
}

impl Default for MemoryBus {
    fn default() -> Self {
        Self::new()
    }
}

impl Bus for MemoryBus {
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            // Having no subscriber is not a failure.
            let _ = self.0.send(message.to_owned());
            Ok(())
        })
    }

    fn subscribe(&self) -> StoreFuture<'_, BusStream> {
        Box::pin(async {
            let messages =
                futures_util::stream::unfold(self.0.subscribe(), async |mut receiver| {
                    receiver
                        .recv()
                        .await
                        .ok()
                        .map(|message| (message, receiver))
                });
            Ok(Box::pin(messages) as BusStream)
        })
    }
}
