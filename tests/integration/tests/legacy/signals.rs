//! Sessions hear other instances through the core's one listener.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::StreamExt;

use mcp_axum::store::{Bus, BusStream, MemoryStore, Store, StoreFuture};

use crate::support::*;

#[derive(Clone, Default)]
struct Counting(MemoryStore, Arc<AtomicUsize>);

impl Counting {
    fn inner_bus(&self) -> Arc<dyn Bus> {
        self.0.bus().unwrap()
    }
}

impl Store for Counting {
    forward!(self => self.0; get, write, count, keys);

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        Some(Arc::new(self.clone()))
    }
}

impl Bus for Counting {
    fn publish<'a>(&'a self, message: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async { self.inner_bus().publish(message).await })
    }

    fn subscribe(&self) -> StoreFuture<'_, BusStream> {
        self.1.fetch_add(1, Ordering::Relaxed);
        Box::pin(async { self.inner_bus().subscribe().await })
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_has_one_listener_and_hears_a_cancellation_from_another() {
    let store = Counting::default();
    let (server, bus) = (Server::on(store.clone()), store.inner_bus());
    let session = server.session(JUNE).await;
    let _notifications = session.get().await;
    assert_eq!(store.1.load(Ordering::Relaxed), 1);

    let mut heard = bus.subscribe().await.unwrap();
    session.post(cancel(1)).await;
    let message = heard.next().await.unwrap();
    let words: Vec<_> = message.split(' ').collect();
    assert_eq!((words[0], words.len()), ("signal", 3));
    assert!(!message.contains(session.session_id()));

    let _call = session.post(count(1, 100)).await;
    bus.publish(&format!("{} 0123456789abcdef {}", words[0], words[2]))
        .await
        .unwrap();
    wait(1).await;
    assert_eq!(server.running().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_gap_on_the_bus_cancels_nothing() {
    let store = Counting::default();
    let server = Server::on(store.clone());
    let mut call = server.session(JUNE).await.post(count(1, 10)).await;
    for _ in 0..2000 {
        store.inner_bus().publish("noise").await.unwrap();
    }
    assert_eq!(text(&call.last().await), "counted");
    assert_eq!(store.1.load(Ordering::Relaxed), 2);
}
